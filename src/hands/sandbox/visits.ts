// A person's way into a hand's sandbox, and the saving of what they change there.

import type { Duplex } from 'node:stream';
import { anyOf, settledBy } from '../../base/deadline.js';
import { closingOf } from '../../base/splice.js';
import { type CommandVisit, encodeFrame, FRAME } from '../../runner/visit-protocol.js';
import { messageOf } from '../../wire/errors.js';
import type { Visit } from '../hand.js';
import { commandVariables } from '../setup/provisioner.js';
import type { LiveSandbox, SandboxLifecycle, SandboxParts } from './lifecycle.js';

/** How soon a checkpoint follows whatever a person's command prints, its echo of their typing included. */
const SAVE_AFTER_MS = 3000;

/** Calls `onOpen` with the stream, and resolves once the visit is over and saved. With no sandbox, it only resolves. */
export async function hostVisit(
  lifecycle: SandboxLifecycle,
  parts: SandboxParts,
  { request, presence }: Visit,
  signal: AbortSignal,
  onOpen: (stream: Duplex) => void,
): Promise<void> {
  const live = presence === 'wakes' ? await wake(lifecycle, signal) : await lifecycle.find();
  if (!live) return;
  const saves = new VisitSaves(lifecycle, live, parts);
  const stream =
    request.type === 'command' ? await saves.run(request, signal) : await live.runner.visit(request, signal);
  onOpen(stream);
  await closingOf(stream);
  await saves.finish();
}

async function wake(lifecycle: SandboxLifecycle, signal: AbortSignal): Promise<LiveSandbox> {
  const live = await lifecycle.need(undefined, signal);
  // No call has waited for it.
  live.orderedAt = undefined;
  const { startSaved } = live;
  if (startSaved) await anyOf([signal], (stop) => settledBy(stop, [startSaved]));
  return live;
}

/** Runs a person's command, with a checkpoint soon after each sign of activity, and one at its end. */
class VisitSaves {
  private hasRun = false;
  private timer: NodeJS.Timeout | undefined;
  private lastSave: Promise<string | undefined> | undefined;

  constructor(
    private readonly lifecycle: SandboxLifecycle,
    private readonly live: LiveSandbox,
    private readonly parts: SandboxParts,
  ) {}

  async run(visit: CommandVisit, signal: AbortSignal): Promise<Duplex> {
    const { live, parts } = this;
    // A session's changes are told from its first checkpoint, which must not be one with the person's in it.
    const checkpointId = (await parts.checkpoints.latest(live.hand.id))?.id ?? null;
    await parts.holders?.noteCheckpoint(live.hand.id, { checkpointId });
    await live.memory.refresh();
    const env = { ...visit.env, ...(await commandVariables(live)) };
    const stream = await live.runner.visit({ ...visit, env }, signal, {
      onBytes: () => this.saveSoon(),
      // So whoever has seen the end of a command finds its changes in a fork or a diff.
      lastBytes: async () => {
        const problem = await this.finish();
        return problem === undefined ? undefined : encodeFrame(FRAME.warning, problem);
      },
    });
    this.hasRun = true;
    live.calls += 1;
    return stream;
  }

  /** Says why, if the changes could not be saved. */
  async finish(): Promise<string | undefined> {
    if (!this.hasRun) return undefined;
    clearTimeout(this.timer);
    this.lastSave ??= this.save();
    return this.lastSave;
  }

  private saveSoon(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      if (this.lifecycle.isSaving) this.saveSoon();
      else void this.save();
    }, SAVE_AFTER_MS);
  }

  private async save(): Promise<string | undefined> {
    const { lifecycle, live, parts } = this;
    if (!live.runner.alive) return 'The sandbox ended before the last changes were checkpointed.';
    try {
      const stored = await lifecycle.save(live, []);
      await parts.holders?.noteCheckpoint(live.hand.id, stored);
      return undefined;
    } catch (error) {
      parts.logger.warn({ hand: live.hand.id, err: error }, 'checkpoint failed');
      return `The files could not be checkpointed: ${messageOf(error)}`;
    }
  }
}
