import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { bash, gate } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { finished, startEval, variantOf } from '../support/evals.js';
import { skipPostgres } from '../support/postgres.js';

/** An eval whose model waits for `mayGoOn` after its first call. A repeated call, prompt or check would show in its output. */
async function heldEval(cuttle) {
  const [worked, mayGoOn] = [gate(), gate()];
  const variant = await variantOf(cuttle, 'v', ({ messages }) => {
    if (messages.length === 1) return { calls: [bash('echo call >> log')] };
    worked.open();
    return mayGoOn.opened.then(() => ({
      text: `${JSON.stringify(messages).match(/Prompt\./g).length} prompts`,
    }));
  });
  const check = 'echo check >> log; sleep 1; cat log "$CUTTLE_ANSWER_FILE"';
  const body = {
    cases: [{ name: 'c', prompt: ['Prompt.', 'Prompt.'], check }],
    variants: [variant],
    repeat: 3,
    concurrency: 2,
  };
  return { body, worked, mayGoOn };
}

const runsOf = async (cuttle, { id }) => (await cuttle.client.get(`/v1/evals/${id}/runs`)).data;

/** Runs start side by side, so another may be at work before the first has a session. */
async function firstSessionOf(cuttle, created) {
  const sessionId = async () => (await runsOf(cuttle, created))[0].session_id;
  await expect.poll(sessionId).not.toBeNull();
  return sessionId();
}

function expectDoneOnce(result, earlier) {
  expect(result).toMatchObject({ status: 'completed', progress: { total: 3, running: 0, ended: 3 } });
  expect(result.runs).toMatchObject(
    Array(3).fill({ status: 'passed', output: 'call\ncheck\n2 prompts', steps: 3 }),
  );
  expect(result.runs[0].session_id).toBe(earlier);
}

test('an eval goes on after kills while its agents work and while they are checked, and repeats no run', async () => {
  const cuttle = await ownDeployment();
  const { body, worked, mayGoOn } = await heldEval(cuttle);
  const crash = () => cuttle.server.stop('SIGKILL').then(() => cuttle.server.start());
  const created = await startEval(cuttle, body);
  await worked.opened;
  const earlier = await firstSessionOf(cuttle, created);
  await crash();
  mayGoOn.open();
  await expect
    .poll(async () => (await runsOf(cuttle, created)).some(({ status }) => status === 'judging'))
    .toBe(true);
  await crash();
  expectDoneOnce(await finished(cuttle, created), earlier);
});

test("an outage uses none of a run's time", async () => {
  const cuttle = await ownDeployment();
  const [asked, mayGoOn] = [gate(), gate()];
  const variant = await variantOf(cuttle, 'v', () => {
    asked.open();
    return mayGoOn.opened.then(() => ({ text: 'Done.' }));
  });
  const cases = [{ name: 'c', prompt: 'Go.', check: 'true' }];
  const created = await startEval(cuttle, { cases, variants: [variant], timeout_seconds: 6 });
  await asked.opened;
  await cuttle.server.stop('SIGKILL');
  await setTimeout(6000);
  mayGoOn.open();
  await cuttle.server.start();
  const [run] = (await finished(cuttle, created)).runs;
  expect(run).toMatchObject({ status: 'passed', stopped_by: null, steps: 1 });
  expect(run.seconds).toBeLessThan(6);
});

describe.skipIf(skipPostgres)('in a cluster', () => {
  test('two nodes take over an eval whose node is killed, and do each step once', async () => {
    const cuttle = await ownDeployment({ nodes: ['api', 'api,harness,hands', 'api'] });
    const { body, worked, mayGoOn } = await heldEval(cuttle);
    const [first, , third] = cuttle.cluster.nodes;
    const headers = { 'x-api-key': cuttle.key };
    const response = await fetch(`${first.url}/v1/evals`, {
      method: 'POST',
      headers,
      body: JSON.stringify(body),
    });
    const created = await response.json();
    await worked.opened;
    const earlier = await firstSessionOf(cuttle, created);
    await first.stop('SIGKILL');
    mayGoOn.open();
    expectDoneOnce(await finished(cuttle, created, third.url), earlier);
  });
});
