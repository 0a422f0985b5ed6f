// The promises, as pure checks of what a run left behind. Each gives a line for every breach.

import { isDeepStrictEqual } from 'node:util';
import { ofType } from '../support/conversation.js';
import { childrenIn } from '../support/team.js';
import { strayWorkflows } from '../support/workflow-audit.js';
import {
  lostMemories,
  silentlyMissingFiles,
  strayFiles,
  strayShells,
  unsoundDatabases,
} from './file-model.js';
import type { User } from './user.js';
import { commandOf, outputOf } from './work.js';

const [SENT, RECEIVED] = ['agent.thread_message_sent', 'agent.thread_message_received'];

export interface Evidence {
  users: User[];
  /** The events of every session on the server, by its id. */
  histories: Map<string, unknown[]>;
  /** The events of every child, by its thread's id. */
  children: Map<string, unknown[]>;
  /** The whole log of every session, by its id. */
  logs: Map<string, unknown[]>;
  /** The text of all the stores' memories. */
  memories: string;
  /** The lines of all the sandboxes' ledgers. */
  runs: Set<string>;
  refusals: string[];
  /** The title of the harness, for each kill of a harness's process. */
  harnessKills?: string[];
}

export function audit(evidence: Evidence) {
  const { users, histories, children, logs, memories, runs, refusals, harnessKills = [] } = evidence;
  const threads = [...histories, ...children];
  const events = distinctEvents(threads.map(([, history]) => history));
  const excused = endedByKills(events, harnessKills);
  const ofEachThread = (check: (history) => string[]) =>
    threads.flatMap(([id, history]) => check(history).map((breach) => `${id}: ${breach}`));
  const ofEachUser = (check: (user: User, history) => string[]) =>
    users.flatMap((user) =>
      check(user, histories.get(user.sessionId) ?? []).map((breach) => `${user.sessionId}: ${breach}`),
    );
  return {
    'Acknowledged events lost': ofEachUser((user, history) =>
      lostEvents(user, [...history, ...childrenIn(history).flatMap((id) => children.get(id))]),
    ),
    'Messages duplicated': repeats(ofType(events, 'user.message').map(({ content }) => content[0].text)),
    'Commands run twice': repeats([...runs].map(commandOf)),
    'Results of runs that no ledger holds': outputsOf(events).flatMap(({ run }) =>
      runs.has(run) ? [] : run,
    ),
    'Sessions stuck': ofEachUser(({ finished, refusal }, history) =>
      finished || refusal ? [] : [`at ${history.at(-1)?.type}`],
    ),
    'Turns failed': ofEachThread((history) => failuresOf(history.filter(({ id }) => !excused.has(id)))),
    'Streams with a gap or a repeat': ofEachUser(strayedStream),
    'Files missing that nobody was told about': ofEachThread(silentlyMissingFiles),
    'Files that differ from what the calls did': [...logs].flatMap(([id, log]) =>
      strayFiles(log).map((breach) => `${id}: ${breach}`),
    ),
    'Commands run in the wrong shell': ofEachThread(strayShells),
    'Databases restored unsound': ofEachThread(unsoundDatabases),
    'Changes to a memory lost': ofEachThread((history) => lostMemories(history, memories)),
    'Delegations without exactly one child': ofEachUser((_, history) => strayDelegations(history, children)),
    'Reports not delivered once': ofEachUser((_, history) => strayReports(history, children)),
    'Workflow agents doubled, or results lost': [...logs.values()].flatMap((log) => [...strayWorkflows(log)]),
    'Requests refused by the server': ofEachUser(({ refusal }) => (refusal ? [refusal] : [])),
    'Requests refused by the stand-in': refusals,
  };
}

function lostEvents({ acknowledged }: User, history) {
  const kept = new Set(history.map(({ id }) => id));
  // An answer that comes again, or after an interrupt has closed its call, is acknowledged and changes nothing.
  const settled = new Set(history.filter(settlesCall).map(callIdOf));
  return acknowledged
    .filter((event) => !kept.has(event.id) && !settled.has(callIdOf(event)))
    .map(({ type, id }) => `${type} ${id}`);
}

/** An error that is being retried is a warning, such as that of lost files, and the turn goes on. */
function failuresOf(history) {
  return ofType(history, 'session.error')
    .filter(({ error }) => error.retry_status.type !== 'retrying')
    .map(({ error }) => error.message);
}

/** The ids of the errors that kills account for. Each kill may end one turn, with an error that names the harness and its end. */
export function endedByKills(events, kills: string[]) {
  const ids = new Set<string>();
  const errors = ofType(events, 'session.error').filter(({ error }) =>
    /137|SIGKILL|process ended/.test(error.message),
  );
  for (const title of kills) {
    const found = errors.find(({ id, error }) => !ids.has(id) && error.message.includes(`${title} stopped.`));
    if (found) ids.add(found.id);
  }
  return ids;
}

function strayedStream({ streamed }: User, history) {
  const index = streamed.findIndex((event, index) => !isDeepStrictEqual(event, history[index]));
  return index < 0
    ? []
    : [`event ${index} was streamed as ${streamed[index].id}, but is ${history[index]?.id}`];
}

/** The model never gives a task twice, and follows no child up. */
function strayDelegations(history, children: Evidence['children']) {
  const given = textsOf(history, SENT);
  const taken = delegatesIn(history).map((id) => textsOf(children.get(id), RECEIVED).join(' and '));
  return isDeepStrictEqual([...new Set(given)], taken) ? [] : [`[${given}] were given, and [${taken}] taken`];
}

function strayReports(history, children: Evidence['children']) {
  return delegatesIn(history).flatMap((id) => {
    const own = children.get(id);
    const due = ofType(own, 'user.interrupt').length > 0 ? [] : textsOf(own, 'agent.message').slice(-1);
    const sent = textsOf(own, SENT);
    const read = textsOf(
      history.filter((event) => event.from_session_thread_id === id),
      RECEIVED,
    );
    // A report that an interrupt overtook waits for the next message, and none may have come.
    const last = history.findLast(({ type }) => type === 'user.interrupt' || type === 'user.message');
    const waits = read.length === 0 && last.type === 'user.interrupt';
    const isRight = isDeepStrictEqual(sent, due) && (waits || isDeepStrictEqual(read, due));
    return isRight ? [] : `${id} owed [${due}], sent [${sent}], and [${read}] was read`;
  });
}

function delegatesIn(history) {
  return childrenIn(history.filter(({ workflow_run_id }) => !workflow_run_id));
}

function textsOf(events, type: string): string[] {
  return ofType(events, type).map(({ content }) => content.map(({ text }) => text).join(''));
}

function outputsOf(events) {
  return ofType(events, 'agent.tool_result').flatMap((result) => outputOf(result) ?? []);
}

/** A fork's history begins with its parent's. */
export function distinctEvents(histories) {
  return [...new Map(histories.flat().map((event) => [event.id ?? event, event])).values()];
}

function settlesCall({ type, content }) {
  if (type === 'agent.tool_result') return content[0].text.includes('was interrupted');
  return type === 'user.tool_confirmation' || type === 'user.custom_tool_result';
}

function callIdOf(event) {
  return event.tool_use_id ?? event.custom_tool_use_id;
}

function repeats(items: string[]) {
  return items.toSorted().filter((item, index, sorted) => item === sorted[index - 1]);
}
