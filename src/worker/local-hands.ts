import { addAbortListener } from 'node:events';
import type { Duplex } from 'node:stream';
import type { Hand, HandResult, Visit } from '../hands/hand.js';
import type { LinkToServer, WorkerResult } from '../hands/workers/protocol.js';
import { carryStream } from '../net/link-streams.js';

/** What a worker serves: sandboxes, or an MCP server. */
export interface LocalHands {
  of(handId: string): Promise<Omit<Hand, 'idle'>>;
  /** Unset if its hands have no sandboxes. */
  visit?(handId: string, visit: Visit, signal: AbortSignal): Promise<Duplex | undefined>;
  /** The ids of the hands that it keeps something for. */
  list(): Promise<string[]>;
  erase(handId: string): Promise<void>;
  /** Set if it mounts memory stores. Sends the server what jobs have written to them. */
  saveMemory?(): Promise<void>;
  /** Set if it has tools of its own. */
  readonly tools?: unknown[];
  readonly instructions?: string;
  close(): Promise<void>;
}

/** Answers the server's requests. When the link is lost, a call that has started goes on. Any other is dropped, and sent again. */
export function serveHands(link: LinkToServer, ready: Promise<LocalHands>): void {
  const handOf: LocalHands['of'] = async (handId) => (await ready).of(handId);
  link.handle('execute', async ({ request, handId, name, input, env, call }, { signal }) => {
    const dropped = new AbortController();
    const untilStarted =
      call.generation === undefined
        ? addAbortListener(signal, () => dropped.abort(signal.reason))
        : undefined;
    const hand = await handOf(handId);
    const result = await hand.execute(name, input, {
      ...call,
      env,
      signal: dropped.signal,
      preparing: (step) => link.tell('preparing', { request, step }),
      async starting({
        generation,
        saved,
        savedGeneration,
        provisioned,
        ending,
        keepsShells,
        lacksFiles,
        problems,
        projectNotes,
      }) {
        untilStarted?.[Symbol.dispose]();
        const sandbox = { generation, saved, savedGeneration, provisioned, ending, keepsShells, lacksFiles };
        await link.ask('starting', {
          request,
          sandbox: {
            ...sandbox,
            projectNotes,
            setsVariables: true,
            problems: problems.map(({ message }) => message),
          },
        });
      },
    });
    return outcomeOf(result);
  });
  link.handle('cancel', async ({ handId, call }) => outcomeOf(await (await handOf(handId)).cancel(call)));
  link.handle('output', async ({ handId, ...request }, { signal }) => ({
    piece: await (await handOf(handId)).output?.(request, signal),
  }));
  link.handle('checkpoint', async ({ handId, generation, calls }) => {
    const saved = await (await handOf(handId)).checkpoint(generation, calls);
    return 'failed' in saved ? saved : { tooDeep: saved.tooDeep };
  });
  link.handle('visit', async ({ handId, ...visit }, answering) =>
    carryStream(await (await ready).visit?.(handId, visit, answering.signal), answering),
  );
  link.handle('erase', async ({ handId }) => {
    await (await ready).erase(handId);
    return {};
  });
}

function outcomeOf({ content, isError, fault, shellLost, remarks }: HandResult): WorkerResult {
  return { content, isError, fault, shellLost, remarks };
}
