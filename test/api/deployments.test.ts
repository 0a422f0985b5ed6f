import { expect, test } from 'vitest';
import { MODEL } from '../support/client.js';
import { all, message, text } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { deploy, FAR_OFF } from '../support/schedules.js';

const cuttle = useDeployment();
const BUDGET = { type: 'limit', max_list_cost: { amount: '2500', currency: 'USD' } };
const SYSTEM = { type: 'system.message', content: text('Be brief.') };
const idsOf = async (items) => (await all(items)).map(({ id }) => id);
const sessionOf = async ({ id }) =>
  cuttle.beta.sessions.retrieve((await cuttle.beta.deployments.run(id)).session_id);

test('a deployment is created, updated, paused, unpaused and archived', async () => {
  const { deployments } = cuttle.beta;
  const made = await deploy(cuttle, { name: '日報', description: 'Daily', metadata: { a: '1', b: '2' } });
  const { id } = made;
  expect(made).toEqual({
    type: 'deployment',
    id: expect.stringMatching(/^depl_/),
    name: '日報',
    description: 'Daily',
    metadata: { a: '1', b: '2' },
    agent: { type: 'agent', id: expect.stringMatching(/^agent_/), version: 1 },
    environment_id: expect.stringMatching(/^env_/),
    initial_events: [message('Report.')],
    resources: [],
    vault_ids: [],
    async_tools: { type: 'disabled' },
    schedule: null,
    status: 'active',
    paused_reason: null,
    created_at: expect.any(String),
    updated_at: made.created_at,
    archived_at: null,
  });
  expect(await deployments.update(id, { name: '日報' })).toEqual(made);

  const updated = await deployments.update(id, { description: '', metadata: { a: null }, schedule: FAR_OFF });
  expect([updated.name, updated.description, updated.metadata]).toEqual(['日報', null, { b: '2' }]);
  expect(updated.updated_at > made.updated_at).toBe(true);
  expect(updated.schedule).toMatchObject({ ...FAR_OFF, last_run_at: null });
  expect(await deployments.retrieve(id)).toEqual(updated);

  const paused = await deployments.pause(id);
  expect(paused).toMatchObject({
    status: 'paused',
    paused_reason: { type: 'manual' },
    schedule: updated.schedule,
  });
  expect(await deployments.pause(id)).toEqual(paused);
  expect(await deployments.unpause(id)).toMatchObject({ status: 'active', paused_reason: null });

  await deployments.pause(id);
  const archived = await deployments.archive(id);
  expect(archived).toMatchObject({ status: 'active', paused_reason: null, archived_at: expect.any(String) });
  expect(archived.schedule.upcoming_runs_at).toEqual([]);
  expect(await deployments.archive(id)).toEqual(archived);
  for (const action of ['update', 'pause', 'unpause', 'run'])
    await expectRefusal(deployments[action](id, {}), 400, 'is archived');
});

test('the upcoming times are the next five, in the time zone', async () => {
  const schedule = { type: 'cron', expression: '0 9 1 1 *', timezone: 'Asia/Tokyo' };
  const made = await deploy(cuttle, { schedule });
  const year = new Date(made.created_at).getUTCFullYear();
  expect(made.schedule.upcoming_runs_at).toEqual(
    [1, 2, 3, 4, 5].map((ahead) => `${year + ahead}-01-01T00:00:00.000000Z`),
  );
  expect((await cuttle.beta.deployments.update(made.id, { schedule: null })).schedule).toBeNull();
});

test('a run starts a session of the pinned agent, with the events, the vaults and the budget', async () => {
  const { agents, deployments, deploymentRuns, sessions } = cuttle.beta;
  const [agent, vault] = [await cuttle.agent(), await cuttle.vault()];
  const initial_events = [message('Report.'), SYSTEM];
  const params = {
    agent: agent.id,
    initial_events,
    vault_ids: [vault.id],
    budget: BUDGET,
    schedule: FAR_OFF,
  };
  const made = await deploy(cuttle, params);
  await agents.update(agent.id, { name: 'newer' });
  await deployments.pause(made.id);

  const run = await deployments.run(made.id);
  expect(run).toEqual({
    type: 'deployment_run',
    id: expect.stringMatching(/^drun_/),
    deployment_id: made.id,
    agent: { type: 'agent', id: agent.id, version: 1 },
    trigger_context: { type: 'manual' },
    session_id: expect.stringMatching(/^sesn_/),
    error: null,
    created_at: expect.any(String),
  });
  expect(await deploymentRuns.retrieve(run.id)).toEqual(run);
  await expect
    .poll(() => sessions.retrieve(run.session_id))
    .toMatchObject({
      status: 'idle',
      deployment_id: made.id,
      title: made.name,
      agent: { version: 1 },
      vault_ids: [vault.id],
      budget: BUDGET,
    });
  expect(JSON.stringify(agent.requests()[0].messages)).toMatch(/Report\..*Be brief\./);
  expect(await deployments.retrieve(made.id)).toMatchObject({
    status: 'paused',
    schedule: { last_run_at: null },
  });

  const fork = await cuttle.client.post(`/v1/sessions/${run.session_id}/fork`);
  expect(fork.deployment_id).toBeNull();
  expect(await idsOf(sessions.list({ deployment_id: made.id }))).toEqual([run.session_id]);

  const cleared = await deployments.update(made.id, { agent: agent.id, budget: null, vault_ids: null });
  expect(cleared).not.toHaveProperty('budget');
  expect(await sessionOf(made)).toMatchObject({ agent: { version: 2 }, budget: null, vault_ids: [] });
  await deployments.update(made.id, { agent: { type: 'agent', id: agent.id, version: 1 }, budget: BUDGET });
  expect(await sessionOf(made)).toMatchObject({ agent: { version: 1 }, budget: BUDGET });
});

test('deployments and their runs are listed by each filter', async () => {
  const { deployments, deploymentRuns, vaults } = cuttle.beta;
  const vault = await cuttle.vault();
  const first = await deploy(cuttle, { vault_ids: [vault.id] });
  const agent_id = first.agent.id;
  const [second, third] = [
    await deploy(cuttle, { agent: agent_id }),
    await deploy(cuttle, { agent: agent_id }),
  ];
  const elsewhere = await deployments.run((await deploy(cuttle)).id);
  await deployments.pause(second.id);
  await deployments.archive(third.id);
  const listed = (query) => idsOf(deployments.list({ agent_id, limit: 1, ...query }));
  expect(await listed({})).toEqual([second.id, first.id]);
  expect(await listed({ include_archived: true })).toEqual([third.id, second.id, first.id]);
  expect(await listed({ status: 'active' })).toEqual([first.id]);
  expect(await listed({ status: 'paused' })).toEqual([second.id]);
  expect(await listed({ 'created_at[lte]': first.created_at })).toEqual([first.id]);
  await expectRefusal(
    listed({ status: 'active', include_archived: true }),
    400,
    'status: Cannot be combined',
  );

  const good = await deployments.run(first.id);
  await vaults.archive(vault.id);
  const bad = await deployments.run(first.id);
  expect(bad).toMatchObject({ session_id: null, error: { type: 'vault_archived_error' } });
  expect((await deployments.retrieve(first.id)).status, 'after a manual run').toBe('active');
  const runs = (query) => idsOf(deploymentRuns.list({ deployment_id: first.id, limit: 1, ...query }));
  expect(await runs({ trigger_type: 'manual' })).toEqual([bad.id, good.id]);
  expect(await runs({ trigger_type: 'schedule' })).toEqual([]);
  expect(await runs({ has_error: true })).toEqual([bad.id]);
  expect(await runs({ has_error: false })).toEqual([good.id]);
  expect(await runs({ 'created_at[gt]': good.created_at })).toEqual([bad.id]);
  expect(await runs({ deployment_id: 'depl_unknown' })).toEqual([]);
  expect(await idsOf(deploymentRuns.list())).toEqual(expect.arrayContaining([bad.id, elsewhere.id]));

  await deployments.update(first.id, { name: 'Renamed, though it cannot run' });
  await expectRefusal(deployments.update(first.id, { budget: BUDGET }), 400, `${vault.id} is archived`);
});

test('a deployment is archived with its agent, even one that is saved at that moment', async () => {
  const { agents, deployments } = cuttle.beta;
  const [made, other] = [await deploy(cuttle, { schedule: FAR_OFF }), await deploy(cuttle)];
  const request = {
    name: 'd',
    agent: made.agent.id,
    environment_id: made.environment_id,
    initial_events: [message('Go.')],
  };
  const creating = Promise.allSettled(Array.from({ length: 6 }, () => deployments.create(request)));
  await agents.archive(made.agent.id);
  await creating;
  expect(await all(deployments.list({ agent_id: made.agent.id }))).toEqual([]);
  expect((await deployments.retrieve(made.id)).schedule.upcoming_runs_at).toEqual([]);
  expect((await deployments.retrieve(other.id)).archived_at).toBeNull();
  await expectRefusal(deployments.create(request), 400, 'is archived');
  await expectRefusal(deployments.update(other.id, { agent: made.agent.id }), 400, 'is archived');
});

test('a run that is asked for twice with one Idempotency-Key starts one session', async () => {
  const { deployments, sessions } = cuttle.beta;
  const { id } = await deploy(cuttle);
  const run = () => deployments.run(id, {}, { headers: { 'idempotency-key': id } });
  const [first, second] = await Promise.all([run(), run()]);
  expect(second).toEqual(first);
  expect(await idsOf(sessions.list({ deployment_id: id }))).toEqual([first.session_id]);
});

test('what no session could be made of is refused when it is saved, and leaves nothing', async () => {
  const { agents, deployments, sessions } = cuttle.beta;
  const made = await deploy(cuttle);
  const older = await agents.create({ name: 'a', model: 'claude-sonnet-4-5' });
  const unpriced = await agents.create({ name: 'a', model: 'house-model' });
  const overrides = { type: 'agent_with_overrides', id: made.agent.id, model: MODEL };
  const refused = [
    [{ name: '' }, 400, 'name: Must not be empty'],
    [{ initial_events: [] }, 400, /^initial_events: [^;]*$/],
    [{ initial_events: Array(51).fill(message('Go.')) }, 400, /^initial_events: .*50/],
    [{ initial_events: [SYSTEM] }, 400, 'Must include a user.message or a user.define_outcome'],
    [{ initial_events: [SYSTEM, message('Go.')] }, 400, 'must be the last'],
    [{ agent: older.id, initial_events: [message('Go.'), SYSTEM] }, 400, 'takes no system.message'],
    [{ agent: unpriced.id, budget: BUDGET }, 400, 'model_not_budgetable'],
    [{ agent: overrides }, 400, 'agent.type'],
    [{ agent: { ...made.agent, version: 2 } }, 404, 'no version 2'],
    [{ environment_id: 'env_unknown' }, 404, 'env_unknown'],
    [{ environment_id: null }, 400, 'environment_id'],
    [{ vault_ids: ['vlt_unknown'] }, 404, 'vlt_unknown'],
    [{ schedule: { ...FAR_OFF, expression: '@daily' } }, 400, 'schedule.expression: Must have five fields'],
    [{ schedule: { ...FAR_OFF, timezone: undefined } }, 400, 'schedule.timezone: Required'],
  ];
  const { name, agent, environment_id, initial_events } = made;
  for (const [params, status, why] of refused) {
    await expectRefusal(
      deployments.create({ name, agent, environment_id, initial_events, ...params }),
      status,
      why,
    );
    await expectRefusal(deployments.update(made.id, params), status, why);
  }
  expect(await all(deployments.list({ agent_id: agent.id }))).toEqual([made]);
  expect(await all(sessions.list({ agent_id: agent.id }))).toEqual([]);
});

test('tunnels say what to expect', async () => {
  await expectRefusal(cuttle.beta.tunnels.list(), 404, 'tunnels are replaced by `cuttle worker`');
});
