import { expect, test } from 'vitest';
import { bash, message, text } from '../support/conversation.js';
import { audit, endedByKills } from './audit.js';
import { runChaos } from './chaos.js';
import {
  lostMemories,
  silentlyMissingFiles,
  strayFiles,
  strayShells,
  unsoundDatabases,
} from './file-model.js';
import { edit } from './work.js';

test('no promise is broken while servers and sandboxes are killed at random', {
  timeout: 300_000,
}, async () => {
  const { load, breaches } = await runChaos({ kills: 16, seed: 'short' });
  expect(Object.entries(breaches).filter(([, found]) => found.length > 0)).toEqual([]);
  for (const work of [
    'Commands run',
    'Reports read',
    'Answers to workflow scripts',
    'Calls by async scripts',
    'Edits of a shared file',
    'Changes to a memory',
  ])
    expect(load[work], work).toBeGreaterThan(0);
});

test('the audit finds a second child, and a report that is read twice or never', () => {
  const said = (type, words, more = {}) => ({ type: `agent.${type}`, content: text(words), ...more });
  const created = (session_thread_id) => ({ type: 'session.thread_created', session_thread_id });
  const child = [
    said('thread_message_received', 'task'),
    said('message', 'done'),
    said('thread_message_sent', 'done'),
  ];
  const report = said('thread_message_received', 'done', { from_session_thread_id: 'a' });
  const history = [
    message('Go.'),
    created('a'),
    said('thread_message_sent', 'task'),
    created('b'),
    report,
    report,
  ];
  const breaches = audit({
    users: [{ sessionId: 'one', acknowledged: [], streamed: [], finished: true }],
    histories: new Map([['one', history]]),
    children: new Map([
      ['a', child],
      ['b', child],
    ]),
    logs: new Map(),
    memories: '',
    runs: new Set(),
    refusals: [],
  });
  expect(Object.values(breaches).flat()).toEqual([
    'one: [task] were given, and [task,task] taken',
    'one: a owed [done], sent [done], and [done,done] was read',
    'one: b owed [done], sent [done], and [] was read',
  ]);
});

test("a kill of a harness excuses one turn, which must be that harness's and have ended for that reason", () => {
  const ended = 'stopped. Its process ended.';
  const errors = [`Codex ${ended}`, 'pi stopped. It broke.', `pi ${ended}`, `pi ${ended}`].map(
    (message, id) => ({
      type: 'session.error',
      id,
      error: { message },
    }),
  );
  expect([...endedByKills(errors, ['pi'])]).toEqual([2]);
});

test('the model of the files finds a lost edit, a stray file, another shell, a torn database and a lost memory', () => {
  const made = (id, call, output) => [
    { type: 'agent.tool_use', id, ...call },
    { type: 'call.started', call_id: id, generation: 1 },
    { type: 'agent.tool_result', id: `${id}'s result`, tool_use_id: id, content: text(output) },
  ];
  const log = [
    ...made('a', bash('export LEFT_BY="$PWD change-1"'), 'change-1 run\n/workspace\nsound\nchange-1'),
    ...made('b', edit('change-2', false), 'edited'),
    ...made('c', edit('change-3', true), 'edited'),
    ...made('d', bash('echo change-4'), 'change-4 run\n/workspace\nmalformed\nchange-1\nchange-4\nchange-9'),
  ].map((event, position) => ({ ...event, position }));

  expect(silentlyMissingFiles(log)).toEqual(["change-2 of b, at d's result"]);
  expect(strayFiles(log)).toEqual([
    "change-2 is missing at d's result",
    "change-9 is one too many at d's result",
  ]);
  expect(strayShells(log)).toEqual(["d's result ran in /workspace after nobody, and not after change-1"]);
  expect(unsoundDatabases(log)).toEqual(["malformed at d's result"]);
  expect(lostMemories(log, 'TOP')).toEqual(['change-3 of c']);
});
