// Hands that are functions of the program that embeds Cuttle.

import * as z from 'zod';
import type { ToolDefinition } from '../model/model.js';
import { INTERRUPTED } from '../runner/protocol.js';
import { type HeldHand, traitsOf } from '../session/held-hand.js';
import { type ResultBlock, resultContent, textContent } from '../wire/content.js';
import type { EnvironmentConfig } from '../wire/environments.js';
import { messageOf, quote } from '../wire/errors.js';
import { describeIssues, shorthand } from '../wire/parse.js';
import { failure, toolResult } from '../wire/tool-result.js';
import type { Hand, HandCall, HandResult } from './hand.js';

export interface OwnHand {
  tools: ToolDefinition[];
  /** Called at most once for each `id`. What it throws is an error result. `signal` aborts on an interrupt, and on `close`. */
  execute(
    name: string,
    input: Record<string, unknown>,
    call: { id: string; sessionId: string; signal: AbortSignal },
  ): Answer | Promise<Answer>;
}

type Answer = string | { content: ResultBlock[]; isError?: boolean };

const answer = shorthand(
  (text) => ({ content: textContent(text) }),
  z.object({ content: resultContent, isError: z.boolean().default(false) }),
);

const UNKNOWN = failure(
  'The server stopped while this call was under way, so its outcome is unknown. It was not run again.',
);
/** How long a result is kept for a harness that comes back for it. */
const KEEP_MS = 60_000;

export class OwnHands {
  private readonly hands: Map<string, OwnHand>;
  private readonly calls = new Map<string, { result: Promise<HandResult>; interrupt: AbortController }>();

  constructor(hands: Record<string, OwnHand> = {}) {
    this.hands = new Map(Object.entries(hands));
  }

  refusalOf(config: EnvironmentConfig): string | undefined {
    const name = traitsOf({ config }).programHand;
    if (name === undefined || this.hands.has(name)) return undefined;
    return `config.hand: This server has no hand named ${quote(name)}. It has: ${[...this.hands.keys()].join(', ') || 'none'}.`;
  }

  toolsOf({ recipe }: HeldHand): ToolDefinition[] | undefined {
    const name = traitsOf(recipe).programHand;
    return name === undefined ? undefined : (this.hands.get(name)?.tools ?? []);
  }

  /** Nothing, if it is another kind of hand. */
  of({ recipe }: HeldHand): Hand | undefined {
    const { programHand } = traitsOf(recipe);
    if (programHand === undefined) return undefined;
    const own = this.hands.get(programHand);
    return {
      execute: async (name, input, call) => {
        if (call.generation === undefined) {
          if (!own) return failure(this.refusalOf(recipe.config) ?? '');
          const logged = call.starting({ generation: 1, saved: [], problems: [] });
          this.start(own, name, input, call, logged);
          await logged;
        }
        return this.calls.get(call.id)?.result ?? UNKNOWN;
      },
      cancel: async ({ id }) => {
        this.calls.get(id)?.interrupt.abort();
        return this.calls.get(id)?.result ?? UNKNOWN;
      },
      checkpoint: async () => ({ checkpointId: null }),
      idle: () => {},
    };
  }

  close(): void {
    for (const { interrupt } of this.calls.values()) interrupt.abort();
  }

  /** The call can be interrupted from now on, and runs once its start is `logged`. */
  private start(
    own: OwnHand,
    name: string,
    input: Record<string, unknown>,
    { id, sessionId }: HandCall,
    logged: Promise<unknown>,
  ): void {
    const interrupt = new AbortController();
    const { signal } = interrupt;
    const run = async (): Promise<HandResult> => {
      await logged;
      signal.throwIfAborted();
      const { data, error } = answer.safeParse(
        await own.execute(name, structuredClone(input), { id, sessionId, signal }),
      );
      if (!error) return toolResult(data.content, data.isError);
      return failure(`The tool ran, but gave neither text nor {content, isError}. ${describeIssues(error)}`);
    };
    const result = new Promise<HandResult>((resolve) => {
      signal.addEventListener('abort', () => resolve(failure(INTERRUPTED)));
      run().then(resolve, (error: unknown) => resolve(failure(messageOf(error))));
    });
    this.calls.set(id, { result, interrupt });
    const forget = (): unknown => this.calls.get(id)?.result === result && this.calls.delete(id);
    void result.then(() => setTimeout(forget, KEEP_MS).unref());
  }
}
