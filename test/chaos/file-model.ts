// What the files, shells and memories must hold, going by what each call did. Each check gives a line for every breach.

import { ofType } from '../support/conversation.js';
import { effectsOf, namesIn, outputOf } from './work.js';

/** The calls that have a result, in the order of the results. */
export function callsIn(events) {
  const uses = new Map(ofType(events, 'agent.tool_use').map((use) => [use.id, use]));
  return ofType(events, 'agent.tool_result').map((result) => ({
    id: result.tool_use_id,
    use: uses.get(result.tool_use_id),
    result,
    output: outputOf(result),
    notice: JSON.stringify(result.content.slice(1)),
    ...effectsOf(uses.get(result.tool_use_id)),
  }));
}

/** Of a thread's events, as its client sees them: a change is there for every later command, until a result names its call as lost. */
export function silentlyMissingFiles(history) {
  const expected = new Map<string, string>();
  const missing: string[] = [];
  for (const { id, result, output, notice, name, toFiles } of callsIn(history)) {
    for (const [callId, change] of expected) {
      if (notice.includes(callId)) expected.delete(callId);
      else if (output && !output.files.includes(change)) {
        missing.push(`${change} of ${callId}, at ${result.id}`);
        expected.delete(callId);
      }
    }
    if (toFiles && !result.is_error) expected.set(id, name);
  }
  return missing;
}

/**
 * Of a session's whole log, with all its threads. A command must find each change that ended before it began, if that was
 * made in the same sandbox or checkpointed. It may find no change twice, and none that was not handed to a sandbox before it ended.
 */
export function strayFiles(log) {
  const starts = new Map();
  let forks = 0;
  for (const { type, call_id, position, generation } of log) {
    if (type === 'session.forked') forks += 1;
    if (type === 'call.started') starts.set(call_id, { position, sandbox: `${forks} ${generation}` });
  }
  const saved = new Set(ofType(log, 'hand.checkpoint').flatMap(({ calls }) => calls));
  const changes = callsIn(log)
    .filter(({ id, toFiles }) => toFiles && starts.has(id))
    .map((call) => ({ ...call, start: starts.get(call.id) }));

  return changes.flatMap(({ output, start, result }) => {
    if (!output) return [];
    const due = changes
      .filter((change) => !change.result.is_error && change.result.position < start.position)
      .filter((change) => change.start.sandbox === start.sandbox || saved.has(change.id));
    const possible = new Set(
      changes.filter((each) => each.start.position < result.position).map(({ name }) => name),
    );
    return [
      ...due.filter(({ name }) => !output.files.includes(name)).map(({ name }) => `${name} is missing`),
      ...output.files.filter((name) => !possible.delete(name)).map((name) => `${name} is one too many`),
    ].map((breach) => `${breach} at ${result.id}`);
  });
}

/** A command runs in the shell that its thread's last one left, unless a result has said that the shell may be another. */
export function strayShells(history) {
  let possible: string[] | undefined = ['nobody'];
  const strays: string[] = [];
  for (const { result, output, name, toShell } of callsIn(history)) {
    if (output) {
      const { folder, leftIn, leftBy } = output.shell;
      if (folder !== leftIn || (possible && !possible.includes(leftBy)))
        strays.push(`${result.id} ran in ${folder} after ${leftBy}, and not after ${possible}`);
      possible = [toShell ? name : leftBy];
    } else if (/new shell|variables may not be/.test(JSON.stringify(result.content))) possible = undefined;
    else if (toShell) possible?.push(name);
  }
  return strays;
}

export function unsoundDatabases(history) {
  return callsIn(history)
    .filter(({ output }) => output && !['sound', 'unopened'].includes(output.database))
    .map(({ result, output }) => `${output.database} at ${result.id}`);
}

/** No call takes a line out of a memory. So each that was added is in the store, unless its result doubted that. */
export function lostMemories(history, memories: string) {
  const kept = new Set(namesIn(memories));
  return callsIn(history)
    .filter(({ toMemory, result, name }) => toMemory && !result.is_error && !kept.has(name))
    .filter(({ notice }) => !/lost before all the changes|changed while this command ran/.test(notice))
    .map(({ name, id }) => `${name} of ${id}`);
}
