// The threads that share a hand share its folders, and a changed file does not say who changed it. This keeps what
// there is to go by: the calls that are running, and the threads that may have left jobs.

import { posix } from 'node:path';
import { MEMORY_DIR, type ToolCall } from '../../runner/protocol.js';
import { fileOf, readerOf, type ThreadRef } from './readings.js';
import type { SavingCall } from './saves.js';

export interface RunningCall {
  saver: SavingCall;
  isCommand: boolean;
  namesMemory: boolean;
  /** The memories that changed while it ran beside another thread's call, so that either may have undone the other. */
  contested: Set<string>;
}

/** A cancel does not know its `tool`. */
export function runningCall(ref: SavingCall, tool?: ToolCall): RunningCall {
  const saver = { ...ref, edited: tool?.name === 'edit' ? fileOf(tool) : undefined };
  return { saver, isCommand: tool?.name === 'bash', namesMemory: false, contested: new Set() };
}

/** A command whose shell is already in a store's folder has only a file's name to show for it. */
export function namesMemory(tool: ToolCall, memories: { path: string }[]): boolean {
  if (tool.name !== 'bash') return fileOf(tool)?.startsWith(`${MEMORY_DIR}/`) ?? false;
  const { command = '' } = tool.input;
  return command.includes(MEMORY_DIR) || memories.some(({ path }) => command.includes(posix.basename(path)));
}

export class RunningCalls {
  /** Oldest first. */
  private commands: RunningCall[] = [];
  private readonly threadsWithShells = new Set<string>();
  /** The latest command, which may be over. */
  lastCommand: SavingCall | undefined;

  add(call: RunningCall): void {
    if (!call.isCommand) return;
    this.commands.push(call);
    this.threadsWithShells.add(readerOf(call.saver));
    this.lastCommand = call.saver;
  }

  remove(call: RunningCall): void {
    this.commands = this.commands.filter((command) => command !== call);
  }

  get hasCommands(): boolean {
    return this.commands.length > 0;
  }

  /** Whether a command or a job of another thread could be writing. */
  hasCompany(thread: ThreadRef): boolean {
    return [...this.threadsWithShells].some((reader) => reader !== readerOf(thread));
  }

  /** Whom to hold to a change that `finder` found, and that it may not have made. */
  likeliestAuthor(finder: RunningCall): RunningCall {
    const suspects = this.commands.includes(finder) ? [...this.commands, finder] : this.commands;
    return suspects.findLast(({ namesMemory }) => namesMemory) ?? suspects.at(-1) ?? finder;
  }

  /** Notes these files for each running command that could have raced `author` for them. */
  contest(files: string[], author: SavingCall): void {
    const rivals = this.commands.filter(({ saver }) => saver.id !== author.id);
    const told = rivals.length > 0 && author.isGuess ? this.commands : rivals;
    for (const { contested } of told) for (const file of files) contested.add(file);
  }
}
