import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { atMillis } from '../../src/wire/time.js';
import { WEBHOOK_TYPES } from '../../src/wire/webhook-types.js';
import { clientFor, MODEL, TOOLSET } from '../support/client.js';
import { all, bash, ofType } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { uploadTo } from '../support/files.js';
import { gitHost } from '../support/git.js';
import { deploy, FAR_OFF } from '../support/schedules.js';
import { newSkill } from '../support/skills.js';
import { REACHING, upstream } from '../support/upstream.js';
import { MINUTE, query, runsOf, setDue, timesOf } from './due.js';

const cuttle = useDeployment({ env: REACHING });
const scheduled = (params = {}, client = cuttle) => deploy(cuttle, { schedule: FAR_OFF, ...params }, client);
const retrieve = ({ id }) => cuttle.beta.deployments.retrieve(id);
const lastMinute = () => Math.floor(Date.now() / MINUTE) * MINUTE;

const minuteOf = (time: number) => new Date(time).getUTCMinutes();
const cron = (expression: string) => ({ type: 'cron', expression, timezone: 'UTC' });
const dailyAt = (time: number) => cron(`${minuteOf(time)} ${new Date(time).getUTCHours()} * * *`);

let bystander;
beforeAll(async () => {
  bystander = await scheduled();
});
const nudge = () => cuttle.beta.deployments.update(bystander.id, {});
/** The database's file shows a commit before its sync, and the API does not. A later write waits for that sync. */
const synced = nudge;

/** Has its next time come now, and waits for that run. */
async function fire(deployment) {
  const due = await setDue(cuttle, Date.now(), deployment);
  await nudge();
  const select = `select body from deployment_runs where deployment_id = '${deployment.id}' and scheduled_at = '${due}'`;
  await expect.poll(() => query(cuttle, select)).toHaveLength(1);
  await synced();
  return JSON.parse((await query(cuttle, select))[0].body);
}

const nextOf = async ({ id }) =>
  (await query(cuttle, `select next_run_at from deployments where id = '${id}'`))[0].next_run_at;

test('a timer starts the session when its time comes, and the schedule moves on', async () => {
  const agent = await cuttle.agent();
  const made = await scheduled({ agent: agent.id });
  expect(await nextOf(made)).toBe(made.schedule.upcoming_runs_at[0]);
  const due = await setDue(cuttle, Date.now() + 400, made);
  await nudge();
  await expect.poll(() => agent.requests()).toHaveLength(1);

  const [run, ...others] = await runsOf(cuttle, made);
  expect([run.trigger_context, others]).toEqual([{ type: 'schedule', scheduled_at: due }, []]);
  expect(run.created_at >= due).toBe(true);
  expect((await cuttle.beta.sessions.retrieve(run.session_id)).deployment_id).toBe(made.id);
  expect(await retrieve(made)).toEqual({
    ...made,
    schedule: { ...made.schedule, last_run_at: run.created_at },
  });
  expect(await nextOf(made)).toBe(made.schedule.upcoming_runs_at[0]);
});

test('a pause drops the next time, which is not made up, and another edit keeps it', async () => {
  const { deployments } = cuttle.beta;
  const made = await scheduled();
  const due = await setDue(cuttle, Date.now() + 30 * MINUTE, made);
  await deployments.update(made.id, { name: 'Renamed', schedule: FAR_OFF });
  expect(await nextOf(made)).toBe(due);
  await deployments.pause(made.id);
  await deployments.update(made.id, { schedule: { ...FAR_OFF, timezone: 'Asia/Tokyo' } });
  expect(await nextOf(made)).toBeNull();
  const { schedule } = await deployments.unpause(made.id);
  expect(await nextOf(made)).toBe(schedule.upcoming_runs_at[0]);
  await deployments.archive(made.id);
  expect(await nextOf(made)).toBeNull();
});

test('a time that has had its run is passed over, as when the clock is set back', async () => {
  const time = lastMinute();
  const made = await scheduled({ schedule: dailyAt(time) });
  for (const [count, due] of [time, time - 1000].entries()) {
    await setDue(cuttle, due, made);
    await nudge();
    await expect.poll(() => runsOf(cuttle, made)).toHaveLength(count + 1);
  }
  expect(await nextOf(made)).toBe(made.schedule.upcoming_runs_at[0]);
});

test('after an outage the times of the last ten minutes run, or else the last that was missed', async () => {
  const time = lastMinute();
  const recent = [time - 3 * MINUTE, time - 2 * MINUTE];
  const brief = await scheduled({ schedule: cron(`${recent.map(minuteOf)} * * * *`) });
  const long = await scheduled({ schedule: dailyAt(time - 90 * MINUTE) });
  await cuttle.server.stop();
  await setDue(cuttle, time - 400 * 1440 * MINUTE, brief, long);
  await cuttle.server.start();
  for (const each of [brief, long])
    await expect.poll(() => nextOf(each)).toBe(each.schedule.upcoming_runs_at[0]);
  await synced();
  expect(timesOf(await runsOf(cuttle, brief))).toEqual(recent.map(atMillis));
  expect(timesOf(await runsOf(cuttle, long))).toEqual([atMillis(time - 90 * MINUTE)]);
});

test('kill -9 in the midst of many runs loses none, and repeats none', async () => {
  const { agent, environment_id } = await deploy(cuttle);
  const many = await Promise.all(Array.from({ length: 40 }, () => scheduled({ agent, environment_id })));
  const due = await setDue(cuttle, Date.now(), ...many);
  const count = async () =>
    (await query(cuttle, `select id from deployment_runs where scheduled_at = '${due}'`)).length;
  await nudge();
  await expect.poll(count, { interval: 1 }).toBeGreaterThan(0);
  await cuttle.server.stop('SIGKILL');
  await cuttle.server.start();
  await expect.poll(count).toBe(many.length);
  await synced();

  const runs = (await Promise.all(many.map((each) => runsOf(cuttle, each)))).flat();
  const sessions = () => all(cuttle.beta.sessions.list({ agent_id: agent.id, statuses: ['idle'] }));
  await expect.poll(sessions).toHaveLength(many.length);
  expect((await all(cuttle.beta.sessions.list({ agent_id: agent.id }))).map(({ id }) => id).sort()).toEqual(
    runs.map(({ session_id }) => session_id).sort(),
  );
});

/** Each gives a deployment's parameters, and the way to spoil them once it is saved. */
const TROUBLES = {
  environment_archived_error: async ({ environments }) => {
    const { id } = await environments.create({ name: 'e' });
    return [{ environment_id: id }, () => environments.archive(id)];
  },
  environment_not_found_error: async ({ environments }) => {
    const { id } = await environments.create({ name: 'e' });
    return [{ environment_id: id }, () => environments.delete(id)];
  },
  vault_archived_error: async ({ vaults }) => {
    const { id } = await cuttle.vault();
    return [{ vault_ids: [id] }, () => vaults.archive(id)];
  },
  vault_not_found_error: async ({ vaults }) => {
    const { id } = await cuttle.vault();
    return [{ vault_ids: [id] }, () => vaults.delete(id)];
  },
  memory_store_archived_error: async ({ memoryStores }) => {
    const { id } = await memoryStores.create({ name: 'notes' });
    return [{ resources: [{ type: 'memory_store', memory_store_id: id }] }, () => memoryStores.archive(id)];
  },
  session_resource_not_found_error: async ({ memoryStores }) => {
    const { id } = await memoryStores.create({ name: 'notes' });
    return [{ resources: [{ type: 'memory_store', memory_store_id: id }] }, () => memoryStores.delete(id)];
  },
  self_hosted_resources_unsupported_error: async ({ environments, memoryStores }) => {
    const { id } = await environments.create({ name: 'e', config: { type: 'self_hosted' } });
    const resources = [
      { type: 'memory_store', memory_store_id: (await memoryStores.create({ name: 'notes' })).id },
    ];
    // As if a hand of the operator's had taken over from the SDK's worker.
    const takeOver = `update environments set body = json_set(body, '$.config.hand', 'own') where id = '${id}'`;
    return [{ environment_id: id, resources }, () => query(cuttle, takeOver)];
  },
  skill_not_found_error: async ({ skills }) => {
    const skill = await newSkill(cuttle);
    return [{ agent: (await cuttle.agent([], { skills: [skill] })).id }, () => skills.delete(skill.skill_id)];
  },
  'file_not_found_error of a resource': async ({ files }) => {
    const { id } = await uploadTo(cuttle, 'orders.csv');
    return [{ resources: [{ type: 'file', file_id: id }] }, () => files.delete(id)];
  },
  'file_not_found_error of an expired resource': async () => {
    const { id } = await uploadTo(cuttle, 'orders.csv');
    const expire = `update files set body = json_set(body, '$.expires_at', '${atMillis(0)}') where id = '${id}'`;
    return [{ resources: [{ type: 'file', file_id: id }] }, () => query(cuttle, expire)];
  },
  'file_not_found_error of a document': async ({ files }) => {
    const { id } = await uploadTo(cuttle, 'orders.txt');
    const content = [{ type: 'document', source: { type: 'file', file_id: id } }];
    return [{ initial_events: [{ type: 'user.message', content }] }, () => files.delete(id)];
  },
  'file_not_found_error of a rubric': async ({ files }) => {
    const { id } = await uploadTo(cuttle, 'rubric.md');
    const outcome = {
      type: 'user.define_outcome',
      description: 'A report.',
      rubric: { type: 'file', file_id: id },
    };
    return [{ initial_events: [outcome] }, () => files.delete(id)];
  },
  agent_archived_error: async ({ agents }) => {
    const member = await agents.create({ name: 'member', model: MODEL });
    const lead = await cuttle.agent([], { multiagent: { type: 'coordinator', agents: [member.id] } });
    return [{ agent: lead.id }, () => agents.archive(member.id)];
  },
  mcp_egress_blocked_error: async ({ environments }) => {
    const { id } = await environments.create({ name: 'e' });
    const agent = await cuttle.agent([], {
      mcp_servers: [{ type: 'url', name: 'docs', url: `${cuttle.model.url}/mcp` }],
      tools: [TOOLSET, { type: 'mcp_toolset', mcp_server_name: 'docs' }],
    });
    const config = { type: 'cloud', networking: { type: 'limited' } };
    return [{ agent: agent.id, environment_id: id }, () => environments.update(id, { config })];
  },
};

test.for(Object.keys(TROUBLES))('%s fails the run and pauses the deployment', async (trouble) => {
  const [type] = trouble.split(' ');
  const [params, spoil] = await TROUBLES[trouble](cuttle.beta);
  const made = await scheduled(params);
  await spoil();
  expect(await fire(made)).toMatchObject({ session_id: null, error: { type, message: expect.any(String) } });
  expect(await retrieve(made)).toMatchObject({
    status: 'paused',
    paused_reason: { type: 'error', error: { type } },
  });
  expect(await nextOf(made)).toBeNull();
});

test('an archived workspace starts no more sessions', async () => {
  const workspace = await cuttle.client.post('/v1/workspaces', { body: { name: 'gone' } });
  const client = clientFor(cuttle.url, (await cuttle.newKey({ workspace_id: workspace.id })).key);
  const made = await scheduled(
    { agent: (await client.beta.agents.create({ name: 'a', model: MODEL })).id },
    client,
  );
  await cuttle.client.post(`/v1/workspaces/${workspace.id}/archive`);
  expect((await fire(made)).error.type).toBe('workspace_archived_error');
  expect(await nextOf(made)).toBeNull();
});

test('a session that is refused for another reason fails the run, and the schedule goes on', async () => {
  const budget = { type: 'limit', max_list_cost: { amount: '100', currency: 'USD' } };
  const made = await scheduled({ budget });
  // As if the operator had taken the model's price away.
  await query(
    cuttle,
    `update agents set body = json_set(body, '$.model.id', 'unpriced') where id = '${made.agent.id}'`,
  );
  expect((await fire(made)).error).toEqual({
    type: 'session_creation_rejected_error',
    message: expect.stringContaining('model_not_budgetable'),
  });
  expect((await retrieve(made)).status).toBe('active');
  expect(await nextOf(made)).toBe(made.schedule.upcoming_runs_at[0]);
});

test("a fault of the server's that lasts pauses that deployment, and holds up no other", async () => {
  const { resource } = (await gitHost()).repository('team/app', 'the-token');
  const [broken, sound] = [await scheduled({ resources: [resource] }), await scheduled()];
  await query(cuttle, `update secrets set sealed = 'damaged' where id = '${broken.id}'`);
  const [failed, succeeded] = await Promise.all([fire(broken), fire(sound)]);
  expect([failed.error.type, succeeded.error]).toEqual(['unknown_error', null]);
  expect(succeeded.created_at < failed.created_at).toBe(true);
  expect((await retrieve(broken)).paused_reason.error.type).toBe('unknown_error');
  expect(cuttle.server.stderr).toContain(broken.id);
  await cuttle.beta.deployments.archive(broken.id);
});

test("a repository's token reaches each session's clone, and is neither shown nor stored in the clear", async () => {
  const { deployments, sessions } = cuttle.beta;
  const { resource, url } = (await gitHost()).repository('team/app', 'canary-of-a-deployment');
  const agent = await cuttle.agent([{ calls: [bash('cat app/README')] }]);
  const made = await scheduled({
    agent: agent.id,
    resources: [{ ...resource, authorization_token: 'outdated' }],
  });
  expect(made.resources).toEqual([{ type: 'github_repository', url, mount_path: '/workspace/app' }]);
  const rotated = await deployments.update(made.id, { resources: [resource] });
  expect(rotated.updated_at > made.updated_at).toBe(true);
  expect((await deployments.update(made.id, { resources: [resource] })).updated_at).toBe(rotated.updated_at);
  // A token follows its repository, wherever that stands among the resources.
  const store = await cuttle.beta.memoryStores.create({ name: 'before the repository' });
  await deployments.update(made.id, {
    resources: [{ type: 'memory_store', memory_store_id: store.id }, resource],
  });
  await deployments.update(made.id, { name: 'Renamed' });

  const { session_id } = await fire(made);
  await expect.poll(async () => (await sessions.retrieve(session_id)).status).toBe('idle');
  const events = await all(sessions.events.list(session_id));
  expect(ofType(events, 'agent.tool_result')[0].content[0].text).toBe('first');

  const { dataDir } = cuttle.server;
  const files = readdirSync(dataDir, { withFileTypes: true }).filter((entry) => entry.isFile());
  const stored = files.map(({ name }) => readFileSync(join(dataDir, name), 'latin1')).join();
  expect(stored).toContain(made.id);
  expect(stored + JSON.stringify([rotated, events, await all(deployments.list())])).not.toContain(
    'canary-of',
  );

  const sealed = () => query(cuttle, `select id from secrets where id = '${made.id}'`);
  expect(await sealed()).toHaveLength(1);
  await cuttle.beta.agents.archive(agent.id);
  expect(await sealed()).toEqual([]);
});

test("a run's session has the deployment's files and memory stores mounted", async () => {
  const { memoryStores, sessions } = cuttle.beta;
  const [file, store] = [
    await uploadTo(cuttle, 'orders.csv', '3 orders,'),
    await memoryStores.create({ name: 'notes' }),
  ];
  await memoryStores.memories.create(store.id, { path: '/last.md', content: ' 2 before' });
  const resources = [
    { type: 'file', file_id: file.id, mount_path: '/mnt/session/uploads/orders.csv' },
    { type: 'memory_store', memory_store_id: store.id, access: 'read_only' },
  ];
  const agent = await cuttle.agent([
    { calls: [bash('cat /mnt/session/uploads/orders.csv /mnt/memory/notes/last.md')] },
  ]);
  const made = await scheduled({ agent: agent.id, resources });
  expect(made.resources).toEqual(resources);
  const { session_id } = await fire(made);
  await expect.poll(async () => (await sessions.retrieve(session_id)).status).toBe('idle');
  const [result] = ofType(await all(sessions.events.list(session_id)), 'agent.tool_result');
  expect(result.content[0].text).toBe('3 orders, 2 before');
  const both = { deployment_id: made.id, memory_store_id: store.id };
  expect(await all(sessions.list(both))).toMatchObject([{ id: session_id }]);
});

test('webhooks tell of each change, and of scheduled runs only', async () => {
  const { agents, deployments, vaults } = cuttle.beta;
  const receiver = await upstream(() => 'ok');
  const event_types = WEBHOOK_TYPES.filter((type) => type.startsWith('deployment'));
  await cuttle.client.post('/v1/webhook_endpoints', { body: { url: receiver.url, event_types } });
  const vault = await cuttle.vault();
  const made = await scheduled({ vault_ids: [vault.id] });
  for (const name of [made.name, 'Renamed']) await deployments.update(made.id, { name });
  await deployments.pause(made.id);
  await deployments.run(made.id);
  await deployments.unpause(made.id);
  const good = await fire(made);
  await vaults.delete(vault.id);
  const bad = await fire(made);
  await agents.archive(made.agent.id);

  const changes = (...names) =>
    names.map((name) => ({ type: `deployment.${name}`, id: made.id, deployment_id: made.id }));
  const stages = ({ id }, end) =>
    ['started', end].map((name) => ({ type: `deployment_run.${name}`, id, deployment_run_id: id }));
  const sent = () =>
    receiver.received
      .map(({ body }) => JSON.parse(body))
      .sort((a, b) => a.created_at.localeCompare(b.created_at))
      .map(({ data }) => data);
  await expect
    .poll(sent)
    .toMatchObject([
      ...changes('created', 'updated', 'paused', 'unpaused'),
      ...stages(good, 'succeeded'),
      ...stages(bad, 'failed'),
      ...changes('paused', 'archived'),
    ]);
});
