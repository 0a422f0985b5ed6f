import type { Execution, Hand, HandCall, HandResult, StartingSandbox } from '../../hands/hand.js';
import { canWrite } from '../../hands/sandbox/tools.js';
import { mayChangeShell } from '../../runner/protocol.js';
import { type CallEvent, isCall, outerCallOf, scriptCallOf, unsavedKey } from '../../session/events.js';
import { type HeldHand, isDisposable, traitsOf } from '../../session/held-hand.js';
import type { ThreadDraft } from '../../session/rules/draft.js';
import { type HandUse, useOf } from '../../session/state/hand-use.js';
import type { OpenCall } from '../../session/state/open-calls.js';
import { splitToolName } from '../../wire/hands.js';
import type { Run } from '../run.js';
import {
  checkpointRecord,
  faultKey,
  finishCall,
  isCommand,
  notePreparation,
  startCall,
  warnClient,
  withholdCall,
} from './call-records.js';
import { newProjectNote } from './project-notes.js';

/** Keeps a hand from running a call that has been given its result instead. */
class Withheld extends Error {}

/** A run's calls on all its hands. Each hand keeps its own order, and waits for no other. */
export class HeldHands {
  private readonly inUse = new Map<string, HandCalls>();

  constructor(
    private readonly run: Run,
    private readonly handOf: (hand: HeldHand) => Hand,
  ) {
    // A crash may have left a call running, or have come between a result and its checkpoint.
    const { thread, hands } = run;
    for (const hand of hands) {
      const isStarted = thread.calls.some((call) => call.hand === hand.name && call.generation !== undefined);
      const { unsaved, hasJobs } = useOf(thread, hand.name);
      if (isStarted || unsaved.length > 0 || hasJobs) this.callsOn(hand);
    }
  }

  /** Nothing if the session has let go of that hand. */
  named(name: string | undefined): HandCalls | undefined {
    const hand = this.run.hands.find((each) => each.name === name);
    return hand && this.callsOn(hand);
  }

  async settle(): Promise<void> {
    // The start of a call may still be on its way to the disk.
    if (this.run.thread.calls.length > 0) await this.run.claim.refresh();
    await Promise.all([...this.inUse.values()].map((calls) => calls.settle()));
  }

  idle(): void {
    for (const hand of this.run.hands) this.handOf(hand).idle();
  }

  private callsOn(hand: HeldHand): HandCalls {
    const calls = this.inUse.get(hand.id) ?? new HandCalls(this.run, hand, this.handOf(hand));
    this.inUse.set(hand.id, calls);
    return calls;
  }
}

/** A run's calls on one hand: intent before effect, a checkpoint after it, and word of anything that was lost. */
class HandCalls {
  private readonly order = new CallOrder();
  /** The call that is bringing a note on the projects, which may not be in the log yet. */
  private noteBearer: string | undefined;
  private wasCalled = false;

  constructor(
    private readonly run: Run,
    private readonly held: HeldHand,
    private readonly hand: Hand,
  ) {
    this.order.run(true, () => this.checkpoint()).catch(() => {});
  }

  private get name(): string {
    return this.held.name;
  }

  private get use(): HandUse {
    return useOf(this.run.thread, this.name);
  }

  /** Resolves once the result is in the log. The checkpoint goes on meanwhile, and the next call waits for it. */
  execute(event: CallEvent, call: OpenCall): Promise<void> {
    const { run } = this;
    const writes = canWrite(splitToolName(event.name).tool);
    return new Promise((logged, failed) => {
      const inOrder = async (): Promise<void> => {
        await this.perform(event, call, writes);
        logged();
        if (writes) await this.checkpoint();
      };
      this.order.run(writes, inOrder).catch((error: unknown) => {
        // A hand turns its own troubles into results. What is left is the store's, and the turn resumes when that is back.
        if (!run.signal.aborted) run.claim.release(error);
        failed(error);
      });
    });
  }

  /** Ends a command that is running. Its result comes as usual, and no later call is sent before this has arrived. */
  async cancel(call: OpenCall): Promise<void> {
    await this.run.claim.synced();
    this.run.signal.throwIfAborted();
    const cancelling = this.hand.cancel(this.describe(call));
    await Promise.all([cancelling, this.order.run(true, () => cancelling)]);
  }

  private async perform(event: CallEvent, call: OpenCall, writes: boolean): Promise<void> {
    const { name, input } = event;
    const { run } = this;
    run.signal.throwIfAborted();
    const needsShell = isCommand(call) && !input.restart && !input.job;
    const open = run.thread.calls.find(({ id }) => id === call.id);
    // Its task may have been stopped while it waited for its place.
    if (!open) return;
    if (needsShell && open.shellLost) return run.stage((thread) => withholdCall(thread, call));

    // The files of a disposable copy are not the session's, so the log has no word of them.
    const isKept = !isDisposable(this.held);
    const known = run.claim.head.state.checkpoints[this.name];
    const starting: Execution['starting'] = async (given) => {
      const mayRun = await run.commit((thread) => {
        // Another thread may have logged a later checkpoint than the one that the hand had just read.
        const isLatest = isKept && thread.session.state.checkpoints[this.name] === known;
        const sandbox = isLatest ? given : { ...given, checkpointId: undefined };
        const shell = { isLost: this.losesShell(given), isNeeded: needsShell };
        return startCall(thread, {
          hand: this.name,
          call,
          writes: writes && isKept,
          sandbox,
          shell,
          projects: this.projectNote(thread, call, given),
        });
      });
      if (!mayRun) throw new Withheld();
    };
    const execution = {
      ...this.describe(call),
      isForScript: isReadByProgram(event),
      signal: run.signal,
      starting,
      preparing: this.preparationLogger(call),
    };
    const result = await this.hand
      .execute(splitToolName(name).tool, input, execution)
      .catch((error: unknown) => (error instanceof Withheld ? undefined : Promise.reject(error)));
    if (!result) return;
    await run.stage((thread) =>
      finishCall(thread, call, leavesDoubt(result, input) ? { ...result, shellLost: true } : result),
    );
    this.wasCalled = true;
  }

  /** Logs what a call waits for. A step that an earlier harness logged was broken off when that one went. */
  private preparationLogger({ id, preparation }: OpenCall): Execution['preparing'] {
    let isUnderWay = preparation !== undefined;
    const log: Execution['preparing'] = (step) => {
      if (!step && !isUnderWay) return;
      isUnderWay = step !== undefined;
      // This fails only if the run is over, which the call learns from its signal.
      this.run.stage((thread) => notePreparation(thread, id, step)).catch(() => {});
    };
    log(undefined);
    return log;
  }

  /** Whether a sandbox that is new to this thread lacks the shell that the model believes it has. */
  private losesShell({
    generation,
    saved,
    savedGeneration,
    replacement,
    lacksFiles,
  }: StartingSandbox): boolean {
    const { run, use } = this;
    if (generation === use.generation) return false;
    // Of a call that went down with its sandbox, the model has been told.
    const isUnsaved = ({ id, name }: HandUse['unsaved'][number]): boolean =>
      isCommand({ name }) && !saved.includes(id) && !run.everLogged(faultKey(id));
    if (savedGeneration !== use.generation && use.unsaved.some(isUnsaved)) return true;

    const events = run.events();
    const commands = new Map(
      events
        .filter(isCall)
        .filter((call) => isCommand(call) && splitToolName(call.name).hand === this.name)
        .map(({ id, input }) => [id, input.command]),
    );
    const starts = events
      .filter((event) => event.type === 'call.started')
      .filter(({ call_id }) => commands.has(call_id));
    const wasKept = replacement === undefined && !lacksFiles && starts.at(-1)?.keeps_shell;
    return !wasKept && starts.some(({ call_id }) => mayChangeShell(commands.get(call_id)));
  }

  /** Once the run is over no command goes on, and nothing is left unsaved. A call that had finished anyway keeps its real result. */
  async settle(): Promise<void> {
    const { claim, threadId } = this.run;
    for (const call of this.run.thread.calls) {
      if (call.hand !== this.name || call.generation === undefined) continue;
      const result = await this.hand.cancel(this.describe(call));
      await claim.stage((draft) => finishCall(draft.thread(threadId), call, result));
    }
    if (this.use.unsaved.length > 0) await this.order.run(true, () => this.checkpoint());
    else if (this.wasCalled || this.use.hasJobs) await this.order.run(true, () => this.saveJobsWork());
  }

  /** A job in the background may have written since the last call's checkpoint. */
  private async saveJobsWork(): Promise<void> {
    const { claim, threadId } = this.run;
    const { generation, hasJobs = false } = this.use;
    const { name: hand, recipe } = this.held;
    if (generation === null || isDisposable(this.held) || !traitsOf(recipe).serverKeepsFiles) return;
    const saved = await this.timedCheckpoint(generation, []);
    if ('failed' in saved) return;
    const isSame = saved.checkpointId === (claim.head.state.checkpoints[hand] ?? null);
    if (!isSame || hasJobs !== (saved.atRest === false))
      await claim.stage((draft) => draft.thread(threadId).append(checkpointRecord(hand, saved, [])));
  }

  private async checkpoint(): Promise<void> {
    const { claim, threadId } = this.run;
    const { name: hand } = this;
    const { generation, unsaved } = this.use;
    if (generation === null || unsaved.length === 0) return;
    const calls = unsaved.map(({ id }) => id);
    const saved = await this.timedCheckpoint(generation, calls);

    const key = 'failed' in saved ? unsavedKey(calls.at(-1)) : `too deep ${hand} ${generation}`;
    const mustTell = ('failed' in saved || saved.tooDeep) && !this.run.everLogged(key);
    // The call's own result may already have said that the sandbox is lost.
    const quietly = mustTell && this.run.everLogged(faultKey(calls.at(-1)));
    await claim.stage((draft) => {
      const thread = draft.thread(threadId);
      if ('checkpointId' in saved) thread.append(checkpointRecord(hand, saved, calls));
      if (!mustTell) return;
      const message =
        'failed' in saved
          ? `The files could not be checkpointed: ${saved.failed}. Until a checkpoint succeeds, losing the sandbox loses the changes since the last.`
          : 'Files whose paths are over 4,000 bytes long are left out of checkpoints, and go with the sandbox.';
      thread.append({ type: 'hand.advice', hand, key, text: quietly ? undefined : message });
      if (quietly) return;
      thread.append({ type: 'fault', part: 'hand', hand, message });
      warnClient(thread, hand, message);
    });
  }

  private async timedCheckpoint(
    generation: number,
    calls: string[],
  ): Promise<Awaited<ReturnType<Hand['checkpoint']>> & { ms: number }> {
    const began = performance.now();
    const saved = await this.hand.checkpoint(generation, calls);
    return { ...saved, ms: Math.floor(performance.now() - began) };
  }

  /** Of calls that start together, only the first brings it. */
  private projectNote({ state }: ThreadDraft, call: OpenCall, given: StartingSandbox): string | undefined {
    if (state.calls.some(({ id }) => id === this.noteBearer && id !== call.id)) return undefined;
    const note = newProjectNote(this.run, this.name, given.projectNotes);
    if (note) this.noteBearer = call.id;
    return note;
  }

  private describe({ id, generation }: OpenCall): HandCall {
    const { claim, threadId, thread } = this.run;
    return {
      id,
      generation,
      threadId,
      sessionId: claim.head.id,
      epoch: claim.head.epoch,
      open: thread.calls.map((call) => call.id),
      caller: `${threadId}.${this.name}`,
      isGuest: Boolean(this.held.borrowed || thread.origin),
      threads: { ids: Object.keys(claim.head.state.threads), logLength: claim.head.state.length },
    };
  }
}

/** Nobody knows how far a command got before its sandbox was lost, so those that were written with it cannot count on its shell. */
function leavesDoubt({ fault }: HandResult, input: CallEvent['input']): boolean {
  return fault !== undefined && mayChangeShell(input.command);
}

/**
 * Orders the calls of one thread. Those that only read run together. One that can write waits for
 * all before it, and all after it wait for it, so parallel calls act as if run in the order given.
 */
class CallOrder {
  private lastWrite: Promise<unknown> = Promise.resolve();
  private everything: Promise<unknown> = Promise.resolve();

  run<Result>(writes: boolean, call: () => Promise<Result>): Promise<Result> {
    const result = (writes ? this.everything : this.lastWrite).then(call);
    this.everything = Promise.allSettled([this.everything, result]).then(() => {});
    if (writes) this.lastWrite = this.everything;
    return result;
  }
}

/** A harness's own tool works on the files that it reads, as a script does, but passes a command's output on to the model. */
function isReadByProgram(call: CallEvent): boolean {
  if (scriptCallOf(call)) return true;
  return outerCallOf(call) !== undefined && splitToolName(call.name).tool === 'read';
}
