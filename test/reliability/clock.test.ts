import { expect, test } from 'vitest';
import { query, runsOf } from '../deployments/due.js';
import { DAY, wrongClock } from '../support/clock.js';
import { ALL_ROLES } from '../support/cluster.js';
import { message } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { skipPostgres } from '../support/postgres.js';
import { deploy } from '../support/schedules.js';

const daysAhead = (time) => Math.round((Date.parse(time) - Date.now()) / DAY) + 0;

async function withClock(days: number, options = {}) {
  const { env, setAhead } = wrongClock();
  const setClock = (ahead: number) => setAhead(ahead * DAY);
  setClock(days);
  return { cuttle: await ownDeployment({ env, ...options }), setClock };
}

test('timestamps follow the clock back and forth, and a log keeps its order', async () => {
  const { cuttle, setClock } = await withClock(30);
  const conversation = await cuttle.converse();
  const streamed = [];
  for (const days of [30, 0, 2, 0]) {
    setClock(days);
    const events = await conversation.turn('Go.');
    streamed.push(...events.map(({ id }) => id));
    const times = [...events.map(({ processed_at }) => processed_at), (await cuttle.agent()).created_at];
    expect(new Set(times.map(daysAhead))).toEqual(new Set([days]));
  }
  expect((await conversation.history({ limit: 3 })).map(({ id }) => id)).toEqual(streamed);
});

test('a schedule that was made on a fast clock runs at its next true time', async () => {
  const { cuttle, setClock } = await withClock(30);
  const expression = `0 ${(new Date().getUTCHours() + 20) % 24} * * *`;
  const made = await deploy(cuttle, { schedule: { type: 'cron', expression, timezone: 'UTC' } });
  const nextRun = async () =>
    daysAhead((await query(cuttle, 'select next_run_at from deployments'))[0].next_run_at);
  expect(await nextRun()).toBe(31);
  setClock(0);
  await expect.poll(nextRun).toBe(1);
  expect(await runsOf(cuttle, made)).toEqual([]);
  setClock(1);
  await expect.poll(() => runsOf(cuttle, made)).toMatchObject([{ error: null }]);
});

test.skipIf(skipPostgres)('a cluster retries a model request after its clock is set back', async () => {
  const { cuttle, setClock } = await withClock(30, { nodes: [ALL_ROLES] });
  const failures = [{ error: { status: 429, headers: { 'retry-after': '50' } } }];
  const conversation = await cuttle.converse(() => failures.shift() ?? { text: 'Done.' });
  await conversation.send(message('Go.'));
  await conversation.until('session.status_rescheduled');
  const diagnosis = () => cuttle.client.get(`/v1/sessions/${conversation.id}/diagnosis`);
  await expect.poll(diagnosis).toMatchObject({ waiting_on: { reason: 'harness' } });
  setClock(0);
  expect((await conversation.until()).at(-1).stop_reason).toEqual({ type: 'end_turn' });
});
