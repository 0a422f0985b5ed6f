import { type Client, ProtocolError } from '@modelcontextprotocol/client';
import type { Execution, Hand, HandCall, HandResult } from '../hands/hand.js';
import { callTool, fromMcpResult } from '../proxies/mcp/results.js';
import { INTERRUPTED } from '../runner/protocol.js';
import { messageOf } from '../wire/errors.js';
import { failure } from '../wire/tool-result.js';
import type { LocalHands } from './local-hands.js';
import type { McpChild } from './mcp-child.js';

const UNKNOWN = 'The outcome of this call is unknown, and it will not be repeated.';
const STOPPED = 'The MCP server stopped during a call.';
const LOST: HandResult = { ...failure(`${STOPPED} ${UNKNOWN}`), fault: STOPPED };

interface Entry {
  result: Promise<HandResult>;
  cancelled: AbortController;
}

/** One thread's calls on one hand, whose results may not be in the log yet. */
interface Journal {
  epoch: number;
  calls: Map<string, Entry>;
}

/** Hands that all share one MCP server. A call runs once however often it is asked for. */
export class McpHands implements LocalHands {
  private readonly hands = new Map<string, Map<string, Journal>>();

  constructor(
    private readonly child: McpChild,
    private readonly timeoutMs: number,
  ) {}

  get tools(): unknown[] {
    return this.child.tools;
  }

  get instructions(): string | undefined {
    return this.child.instructions;
  }

  async of(handId: string): Promise<Omit<Hand, 'idle'>> {
    return {
      execute: (name, input, call) => this.execute(handId, name, input, call),
      cancel: (call) => this.cancel(handId, call),
      checkpoint: async () => ({ checkpointId: null }),
    };
  }

  async list(): Promise<string[]> {
    return [...this.hands.keys()];
  }

  async erase(handId: string): Promise<void> {
    for (const { calls } of this.hands.get(handId)?.values() ?? [])
      for (const { cancelled } of calls.values()) cancelled.abort();
    this.hands.delete(handId);
  }

  close(): Promise<void> {
    return this.child.close();
  }

  private async execute(
    handId: string,
    name: string,
    input: Record<string, unknown>,
    call: Execution,
  ): Promise<HandResult> {
    let { generation } = call;
    if (generation === undefined) {
      try {
        ({ generation } = await this.child.need());
      } catch (error) {
        return { ...failure(`This call did not run. ${messageOf(error)}`), fault: messageOf(error) };
      }
      await call.starting({ generation, saved: [], problems: [] });
    }
    const running = await this.child.running();
    const { calls } = this.admit(handId, call);
    const known = calls.get(call.id);
    if (known) return known.result;
    if (running?.generation !== generation) return LOST;
    const cancelled = new AbortController();
    const result = this.run(running.client, name, input, cancelled.signal);
    calls.set(call.id, { result, cancelled });
    return result;
  }

  /** A cancel can overtake its call, which then must not start. */
  private async cancel(handId: string, call: HandCall): Promise<HandResult> {
    const running = await this.child.running();
    const { calls } = this.admit(handId, call);
    const entry = calls.get(call.id) ?? {
      result: Promise.resolve(running?.generation === call.generation ? failure(INTERRUPTED) : LOST),
      cancelled: new AbortController(),
    };
    calls.set(call.id, entry);
    entry.cancelled.abort();
    return entry.result;
  }

  private async run(
    client: Client,
    name: string,
    input: Record<string, unknown>,
    signal: AbortSignal,
  ): Promise<HandResult> {
    try {
      return fromMcpResult(
        await callTool(client, { name, arguments: input }, { signal, timeout: this.timeoutMs }),
      );
    } catch (error) {
      if (signal.aborted) return failure(`The call was interrupted, and the MCP server told so. ${UNKNOWN}`);
      if (error instanceof ProtocolError) return failure(error.message);
      return client.transport ? failure(`${messageOf(error)}. ${UNKNOWN}`) : LOST;
    }
  }

  /** Refuses an older epoch, and forgets the calls whose results are in the log. */
  private admit(handId: string, { sessionId, threadId, epoch, open }: HandCall): Journal {
    const journals = this.hands.get(handId) ?? new Map<string, Journal>();
    const thread = `${sessionId}/${threadId}`;
    const journal = journals.get(thread) ?? { epoch, calls: new Map<string, Entry>() };
    this.hands.set(handId, journals.set(thread, journal));
    if (epoch < journal.epoch) throw new Error('The worker has heard from a newer harness of this session.');
    journal.epoch = epoch;
    for (const id of journal.calls.keys()) if (!open.includes(id)) journal.calls.delete(id);
    return journal;
  }
}
