// A hand whose tools run in a sandbox. Whatever befalls the sandbox becomes a result.

import { type CallRef, DEFAULT_TIMEOUT_MS } from '../../runner/protocol.js';
import { messageOf } from '../../wire/errors.js';
import { failure } from '../../wire/tool-result.js';
import type { Execution, HandCall, HandResult, SaveResult } from '../hand.js';
import { readHand } from '../hand-rows.js';
import type { LiveSandbox, SandboxLifecycle, SandboxParts } from './lifecycle.js';
import { FencedError } from './runner-client.js';
import { parseToolCall } from './tools.js';

/** The slowest file tool, grep, gives up after a minute. */
const FILE_TOOL_MS = 90_000;

export class SandboxHand {
  constructor(
    private readonly life: SandboxLifecycle,
    private readonly parts: SandboxParts,
  ) {}

  async execute(name: string, input: Record<string, unknown>, call: Execution): Promise<HandResult> {
    const tool = parseToolCall(name, input);
    if (typeof tool === 'string') return failure(tool);
    const { signal, generation } = call;
    const live = generation === undefined ? await this.start(call) : await this.stillLive(generation);
    if (!live) return lost(await this.ending());
    if ('isError' in live) return live;
    const env = tool.name === 'bash' ? await live.network.placeholders() : {};
    const workMs = tool.name === 'bash' ? tool.input.timeout_ms || DEFAULT_TIMEOUT_MS : FILE_TOOL_MS;
    const run = (): Promise<HandResult> => {
      live.calls += 1;
      return ask(
        live,
        () => live.runner.call('execute', { ...refOf(call), tool, env }, { signal, workMs }),
        signal,
      );
    };
    return live.memory.around(call, tool, run).finally(() => signal.throwIfAborted());
  }

  async cancel(call: HandCall): Promise<HandResult> {
    const live = await this.stillLive(call.generation);
    if (!live) return lost(await this.ending());
    const result = await ask(live, () => live.runner.call('cancel', refOf(call)));
    return result.fault ? result : live.memory.afterCancel(call, result);
  }

  async checkpoint(generation: number, calls: string[]): Promise<SaveResult> {
    const live = await this.stillLive(generation);
    if (!live) return this.savedAtItsEnd(generation);
    // With no call to record, this is only for what a job may have written.
    if (calls.length === 0 && live.rest?.calls === live.calls) return live.rest.stored;
    try {
      return await this.life.save(live, calls);
    } catch (error) {
      this.parts.logger.warn({ hand: this.life.handId, err: error }, 'checkpoint failed');
      return {
        failed: live.runner.alive ? messageOf(error) : `the sandbox was lost: ${await live.runner.closed}`,
      };
    }
  }

  /** A sandbox that gave up its place was saved first. */
  private async savedAtItsEnd(generation: number): Promise<SaveResult> {
    const { database, checkpoints } = this.parts;
    const { id, savedGeneration } = await readHand(database.read, this.life.handId);
    if (savedGeneration !== generation) return { failed: 'the sandbox stopped' };
    return { checkpointId: (await checkpoints.latest(id))?.id ?? null, atRest: true };
  }

  private async start({ sessionId, epoch, signal, starting }: Execution): Promise<LiveSandbox | HandResult> {
    let live: LiveSandbox;
    try {
      live = await this.life.need(`${sessionId} ${epoch}`, signal);
    } catch (error) {
      signal.throwIfAborted();
      this.parts.logger.error({ hand: this.life.handId, err: error }, 'provisioning failed');
      const fault = `No sandbox could be started: ${messageOf(error)}`;
      return { ...failure(`This call did not run. ${fault}`), fault };
    }
    const latest = await this.parts.checkpoints.latest(this.life.handId);
    const { generation, savedGeneration, problems, ending } = live.hand;
    const { orderedAt } = live;
    live.orderedAt = undefined;
    await starting({
      provisioned:
        orderedAt === undefined
          ? undefined
          : {
              ms: Math.round(performance.now() - orderedAt),
              restored: latest !== undefined,
              after_loss: generation > 1 && savedGeneration !== generation - 1,
            },
      generation,
      savedGeneration,
      problems,
      ending: ending ?? undefined,
      keepsShells: !live.runner.isOutdated,
      skills: live.skills?.note,
      checkpointId: latest?.id,
      saved: latest?.calls ?? [],
    });
    return live;
  }

  private async ending(): Promise<string> {
    return (await readHand(this.parts.database.read, this.life.handId)).ending ?? 'it stopped';
  }

  private async stillLive(generation: number | undefined): Promise<LiveSandbox | undefined> {
    const live = await this.life.find();
    return live?.hand.generation === generation ? live : undefined;
  }
}

async function ask(
  live: LiveSandbox,
  question: () => Promise<HandResult>,
  signal?: AbortSignal,
): Promise<HandResult> {
  try {
    return await question();
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof FencedError) return failure(error.message);
    live.runner.close('it stopped');
    return lost(await live.runner.closed);
  }
}

function refOf({ id, sessionId, threadId, epoch, open, caller, isGuest }: HandCall): CallRef {
  return { id, sessionId, threadId, epoch, open, caller, isGuest };
}

function lost(reason: string): HandResult {
  const fault = `The sandbox was lost during a call: ${reason}.`;
  const advice =
    'The outcome of this call is unknown. The next call gets a new sandbox, with the files and the shell of the last checkpoint.';
  return { ...failure(`${fault} ${advice}`), fault };
}
