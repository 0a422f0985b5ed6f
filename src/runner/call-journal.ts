import { EventEmitter, once } from 'node:events';
import { FileAuthors } from './file-authors.js';
import { LiveOutput } from './live-output.js';
import type { OutputPiece } from './output-tail.js';
import {
  type CallRef,
  type FileToolCall,
  INTERRUPTED,
  type OpenThreads,
  OUTPUT_WAIT_MS,
  type Requests,
  type RunnerResult,
  textResult,
} from './protocol.js';
import { SavedNotes } from './saved-notes.js';
import { Shell } from './shell.js';
import type { WriteGate } from './write-gate.js';

const UNSEEN =
  'Nothing was written. Another agent has changed this file since you last read it, and writing would undo that. Read it again and keep ' +
  'their change, or use edit. To replace the file anyway, repeat this call.';

export class OlderEpochError extends Error {}

interface Call {
  outcome: Promise<RunnerResult>;
  cancelled: AbortController;
  live?: LiveOutput;
}

interface Thread {
  shell: Shell;
  calls: Map<string, Call>;
  /** A length of its session's log at which it was open. */
  openAt?: number;
}

/** The journal. A call runs once however often it is asked for, and its result waits here until it is in the log. */
export class CallJournal {
  private readonly epochs = new Map<string, number>();
  private readonly threads = new Map<string, Thread>();
  private readonly readyShells: Shell[] = [];
  private readonly arrivals = new EventEmitter().setMaxListeners(0);
  private remembered: { notes: SavedNotes; authors: FileAuthors } | undefined;

  constructor(private readonly writers: WriteGate) {}

  /** Writes down what the next sandbox must know, for the checkpoint that is beginning. */
  saveNotes(): void {
    for (const { shell } of this.threads.values()) shell.save();
    this.remembered?.authors.save();
    this.remembered?.notes.write();
  }

  /** Starts a shell for the first thread to come, and has the code that runs a command compiled. */
  async rehearse(): Promise<void> {
    const shell = new Shell();
    const { isError } = await shell.run(
      { command: 'echo' },
      {},
      new AbortController().signal,
      new LiveOutput(),
    );
    if (!isError) this.readyShells.push(shell);
  }

  execute(request: Requests['execute']): Promise<RunnerResult> {
    const { shell, calls } = this.admit(request);
    let call = calls.get(request.id);
    if (!call) {
      const cancelled = new AbortController();
      const live = new LiveOutput();
      call = { cancelled, live, outcome: this.run(request, shell, cancelled.signal, live) };
      calls.set(request.id, call);
      this.arrivals.emit(request.id);
    }
    return call.outcome;
  }

  /** This can overtake its call, whose start is in the log before it is sent here. */
  async output({ id, sessionId, threadId, offset }: Requests['output']): Promise<OutputPiece | undefined> {
    const find = (): Call | undefined => this.threads.get(`${sessionId}/${threadId}`)?.calls.get(id);
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), OUTPUT_WAIT_MS);
    try {
      if (!find()) await once(this.arrivals, id, { signal: patience.signal });
      return await find()?.live?.read(offset, patience.signal);
    } catch {
      return { text: '', offset };
    } finally {
      clearTimeout(timer);
    }
  }

  cancel(request: CallRef): Promise<RunnerResult> {
    const { calls } = this.admit(request);
    // A cancel can overtake its call, which then must not start.
    const call = calls.get(request.id) ?? {
      cancelled: new AbortController(),
      outcome: Promise.resolve(textResult(INTERRUPTED, true)),
    };
    calls.set(request.id, call);
    call.cancelled.abort();
    return call.outcome;
  }

  /** It is read when the first call comes, and so after the files have been restored. */
  private get memory(): { notes: SavedNotes; authors: FileAuthors } {
    const notes = this.remembered?.notes ?? new SavedNotes();
    this.remembered ??= { notes, authors: new FileAuthors(notes) };
    return this.remembered;
  }

  private admit({ sessionId, threadId, epoch, open, caller, isGuest = false, threads }: CallRef): Thread {
    if (epoch < (this.epochs.get(sessionId) ?? 0)) throw new OlderEpochError();
    this.epochs.set(sessionId, epoch);
    if (isGuest) this.memory.authors.isShared = true;

    const name = `${sessionId}/${threadId}`;
    const thread = this.threads.get(name) ?? this.newThread(caller);
    this.threads.set(name, thread);
    thread.openAt ??= threads?.logLength;
    if (threads) this.freeClosedThreads(sessionId, threads);
    for (const id of thread.calls.keys()) if (!open.includes(id)) thread.calls.delete(id);
    return thread;
  }

  /** Calls can overtake each other, and an older list lacks a newer thread. */
  private freeClosedThreads(sessionId: string, { ids, logLength }: OpenThreads): void {
    const open = new Set(ids.map((id) => `${sessionId}/${id}`));
    for (const [name, { shell, openAt = logLength }] of this.threads) {
      if (!name.startsWith(`${sessionId}/`) || open.has(name) || openAt >= logLength) continue;
      shell.close();
      this.threads.delete(name);
    }
  }

  private newThread(caller: string | undefined): Thread {
    const shell = this.readyShells.pop() ?? new Shell();
    if (caller !== undefined) shell.resume(this.memory.notes, `shell.${caller}`);
    return { shell, calls: new Map() };
  }

  private async run(
    { tool, env, ...call }: Requests['execute'],
    shell: Shell,
    signal: AbortSignal,
    live: LiveOutput,
  ): Promise<RunnerResult> {
    try {
      if (tool.name !== 'bash') return await this.runFileTool(tool, call, signal);
      // The turn is only for its start. From then on a pause stops it as it does any process.
      const [outcome] = await this.writers.inTurn(() => [shell.run(tool.input, env, signal, live)] as const);
      return await outcome;
    } catch (error) {
      return textResult(
        signal.aborted ? INTERRUPTED : `${tool.name}: ${error instanceof Error ? error.message : error}`,
        true,
      );
    } finally {
      live.end();
    }
  }

  private async runFileTool(tool: FileToolCall, call: CallRef, signal: AbortSignal): Promise<RunnerResult> {
    // Loaded on first use, so that a sandbox starts sooner.
    const { runFileTool } = await import('./files/index.js');
    const { authors } = this.memory;
    const { name, input } = tool;
    if (name === 'read') {
      const markSeen = authors.reading(call, input.file_path);
      const { isPart, ...outcome } = await runFileTool(tool, signal);
      if (!outcome.isError && !isPart) markSeen();
      return outcome;
    }
    if (name !== 'write' && name !== 'edit') return runFileTool(tool, signal);
    return this.writers.inTurn(async () => {
      signal.throwIfAborted();
      if (name === 'write' && authors.hasUnseenChange(call, input.file_path)) {
        authors.reading(call, input.file_path)();
        return textResult(`write: ${UNSEEN}`, true);
      }
      const outcome = await runFileTool(tool, signal);
      if (!outcome.isError) authors.changed(call, input.file_path, name);
      return outcome;
    });
  }
}
