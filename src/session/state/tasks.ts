// With async tools, a thread's model goes on while its tasks are open. A task is a script, or a call that the model has
// stopped waiting for. This is their part of the fold.

import { abridged } from '../event-text.js';
import {
  callIdOf,
  isCall,
  isResult,
  type LoggedEvent,
  scriptCallOf,
  scriptIdAt,
  type ThreadOrigin,
} from '../events.js';
import type { OpenCall } from './open-calls.js';
import { roleOf } from './roles.js';

export const MAX_SCRIPTS = 10;
/** How many characters of an open script's printing are kept, for its report if it is ended from outside. */
export const MAX_KEPT_PRINTOUT = 4000;

export interface OpenScriptState {
  id: string;
  /** That of its `script.started`. */
  position: number;
  /** How many calls it has made. */
  made: number;
  /** How many times it has printed, and the two ends of what it and its calls have. */
  prints?: number;
  printout?: string;
  /** The hands on which the shell that it was written for is gone. */
  lostShells?: string[];
}

/** Something that the model has yet to be told of a task. The event at this position says what. */
export interface News {
  position: number;
  task: string;
  /** The tool, if that event is a call's result. */
  tool?: string;
}

export interface TaskState {
  calls: OpenCall[];
  scripts?: OpenScriptState[];
  news?: News[];
  /** The hands on which a task found the shell gone, until the model has been told. */
  lostShells?: string[];
}

/** Advisors and graders never have async tools. */
export function hasAsyncTools(
  {
    definition,
    state,
  }: { definition: { asyncTools?: true }; state: { threads: Record<string, { origin?: ThreadOrigin }> } },
  threadId: string,
): boolean {
  return definition.asyncTools === true && !roleOf(state.threads[threadId] ?? {}).isAide;
}

export function isTaskCall({ task }: OpenCall): boolean {
  return task !== undefined;
}

export function openTasksOf({ scripts = [], calls }: TaskState): string[] {
  return [...new Set([...scripts.map(({ id }) => id), ...calls.flatMap(({ task }) => task ?? [])])];
}

/** The news that is worth a model request of its own. The calls that outlive a script get one between them, once all have ended. */
export function pressingNewsOf({ news = [], calls }: TaskState): News[] {
  return news.filter(({ task, tool }) => tool === undefined || !calls.some((call) => call.task === task));
}

export function scriptNamed({ scripts }: TaskState, id: string | undefined): OpenScriptState | undefined {
  return scripts?.find((script) => script.id === id);
}

/** What an event changes, given the thread before it and its `calls` after it. */
export function tasksAfter(
  thread: TaskState,
  calls: OpenCall[],
  event: LoggedEvent,
): Partial<TaskState> | undefined {
  const { scripts = [], news = [], lostShells } = thread;
  const { position } = event;
  const amend = (isMeant: (call: OpenCall) => boolean, change: Partial<OpenCall>): Partial<TaskState> => ({
    calls: calls.map((call) => (isMeant(call) ? { ...call, ...change } : call)),
  });
  if (isCall(event)) {
    const script = scriptNamed(thread, scriptCallOf(event)?.script);
    if (!script && !lostShells) return undefined;
    const shellLost = (script ?? thread).lostShells?.includes(calls.at(-1)?.hand ?? '') || undefined;
    return {
      ...amend(({ id }) => id === event.id, { task: script?.id, shellLost }),
      scripts: scripts.map((each) => (each === script ? { ...each, made: each.made + 1 } : each)),
    };
  }
  if (isResult(event)) {
    const { task, name: tool } = thread.calls.find(({ id }) => id === callIdOf(event)) ?? {};
    // A script that is still open is given the result, and the model is not.
    if (task === undefined || scriptNamed(thread, task)) return undefined;
    return { news: [...news, { position, task, tool }] };
  }
  switch (event.type) {
    case 'call.detached':
      return amend(({ id }) => id === event.call_id, { task: event.call_id });
    case 'task.stopped':
      return amend(({ task }) => task === event.task, { isStopped: true });
    case 'script.started':
      return { scripts: [...scripts, { id: scriptIdAt(position), position, made: 0, lostShells }] };
    case 'script.note':
      return { news: [...news, { position, task: event.script }] };
    case 'script.printed': {
      const after = (script: OpenScriptState): OpenScriptState => ({
        ...script,
        prints: event.prints ?? script.prints,
        printout: abridged(
          script.printout ? `${script.printout}\n${event.text}` : event.text,
          MAX_KEPT_PRINTOUT,
        ),
      });
      return { scripts: scripts.map((script) => (script.id === event.script ? after(script) : script)) };
    }
    case 'script.ended':
      return {
        scripts: scripts.filter(({ id }) => id !== event.script),
        news: [...news, { position, task: event.script }],
      };
    case 'model.news':
      return { news: news.filter((each) => each.position !== event.about) };
    case 'hand.shell_lost': {
      if (openTasksOf(thread).length === 0) return undefined;
      const withHand = (hands?: string[]): string[] => [...new Set(hands).add(event.hand)];
      return {
        lostShells: withHand(lostShells),
        scripts: scripts.map((script) => ({ ...script, lostShells: withHand(script.lostShells) })),
      };
    }
    case 'span.model_request_start': {
      const isTold = lostShells && news.length === 0 && calls.every(({ note }) => note === undefined);
      return isTold ? { lostShells: undefined } : undefined;
    }
    default:
      return undefined;
  }
}
