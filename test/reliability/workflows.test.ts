import { expect, test } from 'vitest';
import { wrongClock } from '../support/clock.js';
import { forever, gate, message } from '../support/conversation.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { conductor, promptOf, resultsIn, runEventsIn, workflow } from '../support/workflows.js';

const cuttle = useDeployment();

test('after kill -9 a run goes on, starts no agent twice and loses no answer', async () => {
  const [asked, halfway] = [[], gate()];
  const { conversation, plan, records, threads } = await conductor(cuttle, (request) => {
    if (asked.push(promptOf(request)) !== 4) return { text: promptOf(request) };
    halfway.open();
    return forever();
  });
  plan(
    workflow(
      'const all = []; for (let n = 0; n < 6; n++) all.push(await agent(String(Math.random()))); return all',
    ),
  );
  await conversation.send(message('Go.'));
  await halfway.opened;
  await cuttle.server.stop('SIGKILL');
  await cuttle.server.start();
  await conversation.open({}, { headers: { 'Last-Event-ID': conversation.id } });
  expect(resultsIn(await conversation.until())).toEqual(['completed']);
  expect(asked[4]).toBe(asked[3]);
  expect(JSON.parse((await records('workflow.result'))[0].text)).toEqual(asked.toSpliced(3, 1));
  expect(await threads()).toHaveLength(6);
});

test('a lifetime ends a run that is at work, and one that is paused in an idle session', async () => {
  const [{ env, setAhead }, lifetime_seconds] = [wrongClock(), 600];
  const own = await ownDeployment({ env, config: { workflows: { lifetime_seconds } } });
  const start = async () => {
    const session = await conductor(own, forever);
    session.plan(workflow(`await agent('one')`));
    await session.conversation.send(message('Go.'));
    await session.conversation.until('session.thread_created');
    return session;
  };
  const paused = await start();
  await paused.conversation.send({ type: 'user.interrupt' });
  expect(runEventsIn(await paused.conversation.until())).toEqual(['status_idle']);
  const working = await start();
  setAhead(lifetime_seconds * 1000);
  for (const { conversation, told } of [paused, working]) {
    const events = await conversation.until();
    expect([runEventsIn(events), resultsIn(events)]).toEqual([['error', 'status_ended'], ['timeout_error']]);
    expect(told()).toContain('time limit');
  }
});
