// The real runtime on generated sessions, with a fault at every commit and every effect.
// CUTTLE_TEST_SEEDS picks the sessions: "7" is that one, and "1-500" is a longer search. From 1001 on they have threads,
// from 100001 on workflows, and from 200001 on async tools.

import { afterAll, describe, expect, test, vi } from 'vitest';
import { openDisk } from './disk.js';
import { ASYNC_SEEDS, TEAM_SEEDS, WORKFLOW_SEEDS } from './scenario.js';
import { trial, trials } from './trial.js';

vi.mock('node:timers/promises', () => import('./clock.js'));

const chosen = process.env.CUTTLE_TEST_SEEDS;
const [first, last = first] = (chosen ?? '8-15').split('-').map(Number);
if (!(first <= last)) throw new Error('CUTTLE_TEST_SEEDS must be one seed, or a range such as 1-500.');
const range = Array.from({ length: last - first + 1 }, (_, index) => first + index);
const seeds = chosen ? range : [...range, ...TEAM_SEEDS, ...WORKFLOW_SEEDS, ...ASYNC_SEEDS];
/** Unless seeds are chosen, faults other than a crash strike at only one point in this many. */
const stride = chosen ? 1 : 11;

const disk = await openDisk();
afterAll(() => disk.close());

describe.each(seeds)('the session of seed %i keeps every promise', (seed) => {
  test('with no fault, and plays out the same way twice', async () => {
    const [once, again] = [await trial(disk, seed), await trial(disk, seed)];
    expect(once.broken).toEqual([]);
    expect(again.points).toEqual(once.points);
  });

  test('through a crash at every point', async () => {
    for await (const { broken } of trials(disk, seed, 'crash')) expect(broken).toEqual([]);
  });

  test.each(['power cut', 'freeze', 'failed sync'] as const)('through a %s', async (kind) => {
    for await (const { broken } of trials(disk, seed, kind, stride)) expect(broken).toEqual([]);
  });
});

test.skipIf(chosen).each([
  ['a verdict that never reached the disk does not end the turn', 2618, 'failed sync', 5],
  ["a grader that is slow to stop and the next do not end each other's copies", 48542, 'crash', 8],
] as const)('%s', async (_, seed, kind, every) => {
  for await (const { broken } of trials(disk, seed, kind, every)) expect(broken).toEqual([]);
});

test.skipIf(chosen)('the usual sessions have a little of everything', async () => {
  let seen = '';
  for (const seed of seeds) {
    const { session, points } = await trial(disk, seed);
    seen += JSON.stringify([session.events, points]);
  }
  const wanted = [
    'user.interrupt',
    'system.message',
    'An answer.',
    '"result":"allow"',
    '"result":"deny"',
    'has no tool named',
    'model.retry',
    'retries_exhausted',
    'cut_call',
    'a call has been cancelled',
    'outcome of this call is unknown',
    'hold the changes of every earlier call',
    'did not survive',
    'changes of other threads',
    '"message":"follow up',
    '"from_agent_name":"worker"',
    '"from_agent_name":"anthropic.advisor"',
    'This thread failed',
    '"result":"satisfied"',
    'Revise the work',
    'call.detached',
    'script.ended',
    'workflow.interrupted',
    'workflow.retry',
    '"is_json":true',
    '"result":"completed"',
    '"result":"stopped"',
    '"result":"interrupted"',
  ];
  expect(wanted.filter((sign) => !seen.includes(sign))).toEqual([]);
});
