import { expect, test } from 'vitest';
import { forkOf } from '../forks/forking.js';
import { wrongClock } from '../support/clock.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { deploy } from '../support/schedules.js';
import { systemOf } from '../support/skills.js';
import { delegate, lastTold, team } from '../support/team.js';

const cuttle = useDeployment();
const NOBODY = 'Nobody is there to answer';

test.for(['native', 'claude-code'])(
  'under %s, a new day is told once, and the system prompt stays as it was, in a fork too',
  async (harness) => {
    const { env, setAhead } = wrongClock();
    const setDay = (day: string) => setAhead(Date.parse(`${day}T12:00Z`) - Date.now());
    setDay('2031-03-07');
    const own = await ownDeployment({ env });
    const conversation = await own.converse([], { metadata: { 'cuttle.harness': harness } });
    await conversation.turn('One.');
    setDay('2031-03-10');
    await conversation.turn('Two.');
    await conversation.turn('Three.');
    await (await forkOf(conversation)).turn('Four.');

    const requests = conversation.requests();
    expect(systemOf(requests[0])).toContain('Today is Fri, 2031-03-07 (UTC).');
    expect(new Set(requests.map(systemOf)).size).toBe(1);
    expect(
      requests.map(({ messages }) => JSON.stringify(messages).split('Today is Mon, 2031-03-10').length - 1),
    ).toEqual([0, 1, 1, 1]);
  },
);

test('the model is told when nobody is there to answer, and when someone comes', async () => {
  const conversation = await cuttle.converse([], {}, { metadata: { 'cuttle.unattended': 'true' } });
  await conversation.turn('One.');
  await cuttle.beta.sessions.update(conversation.id, { metadata: { 'cuttle.unattended': null } });
  await conversation.turn('Two.');
  const [first, second] = conversation.requests();
  expect(systemOf(first)).toContain(NOBODY);
  expect(second.system).toEqual(first.system);
  expect(lastTold(second)).toMatch(/can answer a question in it\.\]\nTwo\.$/);
});

test('nobody answers during an outcome', async () => {
  const conversation = await cuttle.converse();
  const rubric = { type: 'text', content: 'It is done.' };
  await conversation.send({ type: 'user.define_outcome', description: 'Do it.', rubric });
  await conversation.until('agent.message');
  expect(systemOf(conversation.requests()[0])).toContain(NOBODY);
});

test("nobody answers in a deployment's session", async () => {
  const agent = await cuttle.agent();
  await cuttle.beta.deployments.run((await deploy(cuttle, { agent: agent.id })).id);
  await expect.poll(() => agent.requests().length).toBe(1);
  expect(systemOf(agent.requests()[0])).toContain(NOBODY);
});

test('a child is told how its work is reported', async () => {
  const child = await cuttle.agent([], { name: 'child' });
  const { lead, conversation } = await team(cuttle, [child]);
  await lead(delegate('child'));
  expect(systemOf(child.requests()[0])).toContain('your last message, or the result that you submit');
  expect(systemOf(conversation.requests()[0])).toContain('The user reads');
});
