// A hand whose tools run in a sandbox. Whatever befalls the sandbox becomes a result.

import { anyOf, settledBy } from '../../base/deadline.js';
import type { OutputPiece } from '../../runner/output-tail.js';
import { type CallRef, timeAllowed } from '../../runner/protocol.js';
import { messageOf } from '../../wire/errors.js';
import { failure } from '../../wire/tool-result.js';
import type { Execution, Hand, HandCall, HandResult, OutputRequest, SaveResult } from '../hand.js';
import { readHand } from '../hand-rows.js';
import { commandVariables } from '../setup/provisioner.js';
import type { LiveSandbox, SandboxLifecycle, SandboxParts } from './lifecycle.js';
import { FencedError } from './runner-client.js';
import { canWrite, parseToolCall } from './tools.js';

/** The slowest file tool, grep, gives up after a minute. */
const FILE_TOOL_MS = 90_000;
const NO_JOBS =
  'bash: Nothing was done. This sandbox is from before an upgrade, and has no jobs until it is replaced. Start the command with & instead.';
const NO_SCRIPTS =
  'Nothing was done. This sandbox is from before an upgrade, and cannot give a script whole results until it is replaced. Call the tool yourself instead.';

export interface Lifecycles {
  /** The hand's sandbox is not ended to make room while `action` runs. */
  use<Result>(handId: string, action: (lifecycle: SandboxLifecycle) => Promise<Result>): Promise<Result>;
  noteIdle(handId: string): void;
}

export class SandboxHand implements Hand {
  constructor(
    private readonly id: string,
    private readonly lifecycles: Lifecycles,
    private readonly parts: SandboxParts,
  ) {}

  execute(name: string, input: Record<string, unknown>, call: Execution): Promise<HandResult> {
    return this.lifecycles.use(this.id, async (lifecycle) => {
      const tool = parseToolCall(name, input);
      if (typeof tool === 'string') return failure(tool);
      const { signal, generation } = call;
      const live =
        generation === undefined
          ? await this.start(lifecycle, call, canWrite(name))
          : await lifecycle.findAt(generation);
      if (!live) return lost(await this.ending());
      if ('isError' in live) return live;
      if (tool.name === 'bash' && live.runner.isOutdated && (tool.input.run_in_background || tool.input.job))
        return failure(NO_JOBS);
      if (call.isForScript && live.runner.isOutdated) return failure(NO_SCRIPTS);
      if (call.isForScript) Object.assign(tool.input, { isForScript: true });
      const env = tool.name === 'bash' ? { ...call.env, ...(await commandVariables(live)) } : {};
      const workMs = tool.name === 'bash' ? timeAllowed(tool.input) : FILE_TOOL_MS;
      return live.memory
        .around(call, tool, () => {
          live.calls += 1;
          return live.runner
            .call('execute', { ...refOf(call), tool, env }, { signal, workMs })
            .catch((error: unknown) => unanswered(live, error, signal));
        })
        .finally(() => {
          if (live.projects && /\bclone\b/.test(String(input.command))) live.projects.isStale = true;
          signal.throwIfAborted();
        });
    });
  }

  cancel(call: HandCall): Promise<HandResult> {
    return this.lifecycles.use(this.id, async (lifecycle) => {
      const live = await lifecycle.findAt(call.generation);
      if (!live) return lost(await this.ending());
      const result = await live.runner
        .call('cancel', refOf(call))
        .catch((error: unknown) => unanswered(live, error));
      return result.fault ? result : live.memory.afterCancel(call, result);
    });
  }

  /** A request that nobody waits for is left to lapse, because HTTP/2 closes a channel on which too many are reset. */
  async output({ generation, ...request }: OutputRequest): Promise<OutputPiece | undefined> {
    const live = await this.lifecycles.use(this.id, (lifecycle) => lifecycle.findAt(generation));
    return live?.runner.output(request);
  }

  checkpoint(generation: number, calls: string[]): Promise<SaveResult> {
    return this.lifecycles.use<SaveResult>(this.id, async (lifecycle) => {
      const live = await lifecycle.findAt(generation);
      if (!live) return this.savedAtItsEnd(generation);
      // With no call to record, this is only for what a job may have written.
      if (calls.length === 0 && live.rest?.calls === live.calls) return live.rest.stored;
      try {
        return await lifecycle.save(live, calls);
      } catch (error) {
        this.parts.logger.warn({ hand: this.id, err: error }, 'checkpoint failed');
        return {
          failed: live.runner.alive ? messageOf(error) : `the sandbox was lost: ${await live.runner.closed}`,
        };
      }
    });
  }

  idle(): void {
    this.lifecycles.noteIdle(this.id);
  }

  /** A sandbox that gave up its place was saved first. */
  private async savedAtItsEnd(generation: number): Promise<SaveResult> {
    const { database, checkpoints } = this.parts;
    const { id, savedGeneration } = await readHand(database.read, this.id);
    if (savedGeneration !== generation) return { failed: 'the sandbox stopped' };
    return { checkpointId: (await checkpoints.latest(id))?.id ?? null, atRest: true };
  }

  private async start(
    lifecycle: SandboxLifecycle,
    { sessionId, epoch, signal, starting, preparing }: Execution,
    writes: boolean,
  ): Promise<LiveSandbox | HandResult> {
    let live: LiveSandbox;
    try {
      live = await lifecycle.preparation.watch(preparing, () =>
        lifecycle.need(`${sessionId} ${epoch}`, signal),
      );
    } catch (error) {
      signal.throwIfAborted();
      this.parts.logger.error({ hand: this.id, err: error }, 'provisioning failed');
      const fault = `No sandbox could be started: ${messageOf(error)}`;
      return { ...failure(`This call did not run. ${fault}`), fault };
    }
    const { startSaved } = live;
    if (writes && startSaved) await anyOf([signal], (stop) => settledBy(stop, [startSaved]));
    signal.throwIfAborted();
    const latest = await this.parts.checkpoints.latest(this.id);
    const { generation, savedGeneration, problems, ending } = live.hand;
    const { orderedAt } = live;
    live.orderedAt = undefined;
    await starting({
      provisioned:
        orderedAt === undefined
          ? undefined
          : {
              ms: Math.round(performance.now() - orderedAt),
              restored: Boolean(live.isRestored),
              after_loss: generation > 1 && savedGeneration !== generation - 1,
            },
      generation,
      savedGeneration,
      problems: problems.map(({ isLoss, ...error }) => error),
      lacksFiles: problems.some(({ isLoss }) => isLoss),
      ending: ending ?? undefined,
      keepsShells: !live.runner.isOutdated,
      projectNotes: live.projects?.notes,
      checkpointId: latest?.id,
      saved: latest?.calls ?? [],
    });
    return live;
  }

  private async ending(): Promise<string> {
    return (await readHand(this.parts.database.read, this.id)).ending ?? 'it stopped';
  }
}

/** The result of a call that the runner did not answer. */
async function unanswered(
  { runner }: LiveSandbox,
  error: unknown,
  signal?: AbortSignal,
): Promise<HandResult> {
  signal?.throwIfAborted();
  if (error instanceof FencedError) return failure(error.message);
  runner.close('it stopped');
  return lost(await runner.closed);
}

function refOf({ id, sessionId, threadId, epoch, open, caller, isGuest, threads }: HandCall): CallRef {
  return { id, sessionId, threadId, epoch, open, caller, isGuest, threads };
}

function lost(reason: string): HandResult {
  const fault = `The sandbox was lost during a call: ${reason}.`;
  const advice =
    'The outcome of this call is unknown. The next call gets a new sandbox, with the files and the shell of the last checkpoint.';
  return { ...failure(`${fault} ${advice}`), fault };
}
