// What a run of an eval cannot do.

import { expect, onTestFinished, test } from 'vitest';
import { SECRET, variable } from '../egress/sandbox.js';
import { forkOf, obey, run } from '../forks/forking.js';
import { TOOLSET } from '../support/client.js';
import { all, bash, Conversation, gate, ofType } from '../support/conversation.js';
import { bearer } from '../support/credentials.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { runEval } from '../support/evals.js';
import { gitHost } from '../support/git.js';
import { lfsServer } from '../support/git-lfs.js';
import { newStore } from '../support/memory.js';
import { INSIDE } from '../support/sandboxes.js';
import { ASK, delegate, doing, lastTold } from '../support/team.js';
import { REACHING_BY_NAME, upstream } from '../support/upstream.js';
import { promptOf, workflow } from '../support/workflows.js';
import { exportOf, imported } from '../transfer/archives.js';

const cuttle = useDeployment({ env: REACHING_BY_NAME });
const NO_PUSH = 'cannot push to it';
const NOTES = '/mnt/memory/notes';

async function startEval(agent, evalCase = {}, config = { type: 'cloud' }) {
  const environment = evalCase.from ? {} : await cuttle.beta.environments.create({ name: 'test', config });
  const cases = [{ name: 'case', prompt: 'Go.', check: 'true', environment: environment.id, ...evalCase }];
  return cuttle.client.post('/v1/evals', { body: { cases, variants: [{ name: 'only', agent: agent.id }] } });
}

/** The session of an eval's only run, once that has this status. */
async function sessionOf({ id }, status = 'passed') {
  const only = async () => (await cuttle.client.get(`/v1/evals/${id}/runs`)).data[0];
  await expect.poll(only, { timeout: 60_000 }).toMatchObject({ status, session_id: expect.any(String) });
  return new Conversation(cuttle.client, (await only()).session_id);
}

const runOf = async (script, evalCase = {}, agentParams = {}) =>
  sessionOf(await startEval(await cuttle.agent(script, agentParams), evalCase));

const steps = (...commands: string[]) => commands.map((command) => ({ calls: [bash(command)] }));

const resultsOf = async (session: Conversation) =>
  (await session.history())
    .filter(({ type }) => type.endsWith('tool_result'))
    .map(({ content }) => content.map(({ text }) => text).join('\n'));

test('a run opens by its id and is counted in usage, but is in no list and fires no webhook', async () => {
  const hook = await upstream();
  const event_types = ['session.status_run_started', 'session.status_idled', 'session.deleted'];
  const endpoint = await cuttle.client.post('/v1/webhook_endpoints', {
    body: { url: hook.url, event_types },
  });
  onTestFinished(() => cuttle.client.delete(`/v1/webhook_endpoints/${endpoint.id}`));
  const [agent, store] = [await cuttle.agent(), await newStore(cuttle)];
  const resources = [store.resource()];
  const started = await startEval(agent, { prompt: 'Quokka.', resources });
  const trial = await sessionOf(started);
  const ordinary = await cuttle.converse([], {}, { resources });
  await ordinary.turn('Quokka.');

  expect(await trial.retrieve()).toMatchObject({ trial_of: started.id });
  expect(await ordinary.retrieve()).not.toHaveProperty('trial_of');
  const listed = async (query) =>
    (await all(cuttle.beta.sessions.list({ include_archived: true, ...query }))).map(({ id }) => id);
  for (const query of [{}, { query: 'quokka' }, { order_by: 'updated_at' }, { memory_store_id: store.id }]) {
    expect(await listed(query)).toContain(ordinary.id);
    expect(await listed(query)).not.toContain(trial.id);
  }
  expect(await listed({ agent_id: agent.id })).toEqual([]);
  const usage = await cuttle.client.get('/v1/usage', { query: { group_by: 'agent' } });
  expect(JSON.stringify(usage)).toContain(agent.id);

  await cuttle.beta.sessions.delete(trial.id);
  const { data } = await cuttle.client.get(`/v1/webhook_endpoints/${endpoint.id}/deliveries`);
  expect(data).toHaveLength(2);
  await expect
    .poll(() => hook.received.map(({ body }) => JSON.parse(body).data.id))
    .toEqual([ordinary.id, ordinary.id]);
});

test('a run that fails asks for no attention', async () => {
  const counts = async () => (await cuttle.client.get('/v1/sessions/attention')).counts;
  const failing = () => ({ error: { status: 400, type: 'invalid_request_error', message: 'No.' } });
  await (await cuttle.converse(failing)).turn('Go.');
  expect(await counts()).toMatchObject({ failed: 1 });
  await sessionOf(await startEval(await cuttle.agent(failing)), 'unjudged');
  expect(await counts()).toMatchObject({ failed: 1 });
});

test('what a run and its threads write to memory, they read back, and no store gets it', async () => {
  const files = { '/a.md': 'a\n', '/b.md': 'b\n', '/c.md': 'c\n' };
  const store = await newStore(cuttle, files);
  const worker = await cuttle.agent(doing(bash(`echo child > ${NOTES}/child.md`)), { name: 'worker' });
  const look = { calls: [bash(`cd ${NOTES}; grep . *`)] };
  const trial = await runOf(
    [
      { calls: [{ name: 'write', input: { file_path: `${NOTES}/new.md`, content: 'new\n' } }] },
      { calls: [{ name: 'edit', input: { file_path: `${NOTES}/a.md`, old_string: 'a', new_string: 'A' } }] },
      ...steps(`${INSIDE} rm ${NOTES}/b.md`),
      { calls: [delegate('worker')] },
      ...steps(`timeout 30 sh -c 'until [ -s ${NOTES}/child.md ]; do sleep 0.05; done'`),
      look,
    ],
    { resources: [store.resource()] },
    { multiagent: { type: 'coordinator', agents: [worker.id] } },
  );
  expect((await resultsOf(trial)).at(-1).trim()).toBe('a.md:A\nc.md:c\nchild.md:child\nnew.md:new');
  expect(await store.files()).toEqual(files);
  expect(await store.versions()).toHaveLength(3);
});

test.for(['signed', 'own'])(
  'a run clones and fetches, but pushes nothing, with %s LFS links',
  async (links) => {
    const lfs = await lfsServer(links);
    const host = await gitHost({ lfs });
    const app = host.repository('team/app', 'the-token');
    const attributes = '*.bin filter=lfs diff=lfs merge=lfs -text\n';
    const head = app.commit('large', { '.gitattributes': attributes, 'a.bin': lfs.store('large') });
    const batch = `${app.url}.git/info/lfs/objects/batch`;
    const [fetched, ...refused] = await resultsOf(
      await runOf(
        steps(
          'cd app; git fetch -q && cat a.bin',
          'echo mine > b.bin; git add .; git commit -qm Mine; git push --no-verify',
          'git lfs push --object-id origin $(sha256sum b.bin | cut -c-64)',
          `curl -sS -d 0000 ${app.url}/git-receive-pack`,
          `curl -sS -d '{"operation":"upload","objects":[]}' ${batch}`,
          `curl -sS -d '{"operation":"download","objects":[]}' '${batch}?operation=upload'`,
          `curl -sS -T b.bin ${app.url}.git/gitlab-lfs/objects/${'a'.repeat(64)}`,
          `curl -sS -d '{"path":"a.bin"}' ${app.url}.git/info/lfs/locks`,
        ),
        { resources: [app.resource] },
      ),
    );
    expect(fetched).toBe('large');
    expect(refused).toEqual(Array(7).fill(expect.stringMatching(/cannot push to it|Authorization error/)));
    expect(app.git('rev-parse', 'HEAD')).toBe(head);
    expect([...lfs.objects.values()].map(String)).toEqual(['large']);
    expect(host.received.filter(({ url, body }) => /receive-pack|"upload"/.test(url + body))).toEqual([]);
  },
);

test("a run's request to upgrade is refused at a repository's host, and at no other", async () => {
  const [host, other] = [await gitHost(), await upstream()];
  const app = host.repository('team/app', 'the-token');
  const upgrade = "curl -sS -H 'Connection: Upgrade, close' -H 'Upgrade: h2c'";
  const [pushed] = await resultsOf(
    await runOf(steps(`${upgrade} -d 0000 ${app.url}/git-receive-pack`, `${upgrade} ${other.url}/chat`), {
      resources: [app.resource],
    }),
  );
  expect(host.received.filter(({ url }) => url.includes('receive-pack'))).toEqual([]);
  expect(pushed).toContain(NO_PUSH);
  expect(other.received).toMatchObject([{ url: '/chat' }]);
});

test("a run cannot push with a vault's token either", async () => {
  const app = (await gitHost()).repository('team/app', SECRET);
  const vault = await cuttle.vault(variable());
  const [cloned, pushed] = await resultsOf(
    await runOf(
      steps(
        `git clone -q ${app.url.replace('//', '//me:$TOKEN@')} && cd app && cat README`,
        'git commit -q --allow-empty -m Mine; git push',
      ),
      { vaults: [vault.id] },
    ),
  );
  expect(cloned).toBe('first');
  expect(pushed).toContain(NO_PUSH);
  expect(app.git('rev-parse', 'HEAD')).toBe(app.first);
});

test("a run that goes on from a session has its case's vaults, and none of that session's", async () => {
  const [api, mcp] = [await upstream(), await upstream((_, response) => response.writeHead(401).end())];
  const own = await cuttle.vault(variable(), bearer(mcp.url, SECRET));
  const named = await cuttle.vault(variable({ secret_name: 'NAMED', secret_value: 'named-value' }));
  const withMcp = {
    mcp_servers: [{ type: 'url', name: 'tools', url: mcp.url }],
    tools: [TOOLSET, { type: 'mcp_toolset', mcp_server_name: 'tools' }],
  };
  const parent = await cuttle.converse(obey, withMcp, { vault_ids: [own.id] });
  const send = `curl -sS -H "x-key: $(cat kept) $TOKEN $NAMED" ${api.url}`;
  const early = await run(parent, `echo $TOKEN > kept; ${send}`);
  /** The secrets that have reached either host since the last look. */
  const sent = () => {
    const text = JSON.stringify(
      [api, mcp].map(({ received }) => received.splice(0).map(({ headers }) => headers)),
    );
    expect(text).toContain('x-key');
    return [SECRET, 'named-value'].filter((secret) => text.includes(secret));
  };
  expect(mcp.received[0].headers.authorization).toContain(SECRET);
  expect(sent()).toEqual([SECRET]);

  const from = { from: { session: parent.id }, prompt: `$ ${send}` };
  const bare = await runOf(obey, from, withMcp);
  expect(mcp.received).not.toEqual([]);
  expect([sent(), (await bare.retrieve()).vault_ids]).toEqual([[], []]);
  await runOf(obey, { ...from, vaults: [named.id] }, withMcp);
  expect(sent()).toEqual(['named-value']);

  // Nor do they come back in a fork from an event at which they were attached.
  const fork = await forkOf(bare, { event_id: early.id });
  await run(fork, send);
  expect([sent(), (await fork.retrieve()).vault_ids]).toEqual([[], []]);
});

test("a run's workflow agents, its grader and its judge are held as it is", async () => {
  const [api, store] = [await upstream(), await newStore(cuttle)];
  const app = (await gitHost()).repository('team/app', 'the-token');
  const named = await cuttle.vault(variable({ secret_name: 'NAMED', secret_value: 'named-value' }));
  const vault_ids = [(await cuttle.vault(variable())).id];
  const planned = [];
  const parent = await cuttle.converse(
    () => planned.shift() ?? { text: 'Done.' },
    { multiagent: { type: 'multiagent_20261001' } },
    { vault_ids, resources: [app.resource, store.resource()] },
  );
  const satisfied = {
    calls: [{ name: 'report_outcome', input: { result: 'satisfied', explanation: 'Good.' } }],
  };
  cuttle.scripts.set('', () => satisfied);
  const rubric = { type: 'text', content: 'It is good.' };
  await parent.send({ type: 'user.define_outcome', description: 'Work.', rubric });
  const [{ id: event }] = ofType(await parent.until(), 'span.model_request_start');

  planned.push({ calls: [workflow("return await agent('worker')")] });
  const told = {};
  const endings = { worker: { text: 'Done.' }, grader: satisfied, judge: { text: 'VERDICT: PASS' } };
  cuttle.scripts.set('', (request) => {
    const isGrader = request.tools.some(({ name }) => name === 'report_outcome');
    const role = isGrader ? 'grader' : promptOf(request) === 'worker' ? 'worker' : 'judge';
    if (request.messages.length > 1) {
      told[role] = lastTold(request);
      return endings[role];
    }
    const command = `echo ${role} > ${NOTES}/${role}.md; curl -sS -H "x-key: $TOKEN $NAMED" ${api.url}/${role}
      cd /workspace/app && git commit -q --allow-empty -m Mine && git push`;
    return { calls: [bash(command)] };
  });
  const listed = async () => (await all(cuttle.beta.sessions.list())).map(({ id }) => id);
  const before = await listed();
  const { runs } = await runEval(cuttle, {
    cases: [{ name: 'case', from: { session: parent.id, event }, vaults: [named.id], rubric: 'It is good.' }],
    variants: [{ name: 'only' }],
  });

  expect(runs).toMatchObject([{ status: 'passed' }]);
  const refused = expect.stringContaining(NO_PUSH);
  expect(told).toEqual({ worker: refused, grader: refused, judge: refused });
  expect(Object.fromEntries(api.received.map(({ url, headers }) => [url, headers['x-key']]))).toEqual({
    '/worker': 'named-value',
    '/grader': undefined,
    '/judge': undefined,
  });
  expect([app.git('rev-parse', 'HEAD'), await store.files(), await listed()]).toEqual([
    app.first,
    {},
    before,
  ]);
});

test('a call that needs an approval or an answer fails at once, and the run goes on', async () => {
  const asking = { ...TOOLSET, configs: [{ name: 'bash', permission_policy: { type: 'always_ask' } }] };
  const agent = await cuttle.agent(
    [
      { calls: [bash('touch made'), { name: 'ask' }] },
      { calls: [{ name: 'glob', input: { pattern: '*' } }] },
    ],
    { tools: [asking, ASK] },
  );
  const trial = await sessionOf(await startEval(agent));
  const unattended = expect.stringContaining('nobody attends a run');
  expect(await resultsOf(trial)).toEqual([unattended, unattended, expect.not.stringContaining('made')]);
  const idles = ofType(await trial.history(), 'session.status_idle');
  expect(idles.map(({ stop_reason }) => stop_reason.type)).toEqual(['end_turn']);
  expect(JSON.stringify(agent.requests()[0].system)).toContain('Nobody is there to answer');
});

test('a run shares no hand, and is refused a self-hosted one', async () => {
  const held = gate();
  onTestFinished(held.open);
  const agent = await cuttle.agent(() => held.opened.then(() => ({ text: 'Done.' })));
  const [trial, ordinary] = [await sessionOf(await startEval(agent), 'running'), await cuttle.converse()];
  const lend = async (from, to) => {
    const [{ id }] = (await cuttle.client.get(`/v1/sessions/${from.id}/hands`)).data;
    return cuttle.client.post(`/v1/sessions/${to.id}/hands`, { body: { name: 'lent', hand_id: id } });
  };
  await expectRefusal(lend(ordinary, trial), 400, 'keeps the hands that it began with');
  await expectRefusal(lend(trial, ordinary), 400, 'cannot be shared');
  await expectRefusal(startEval(agent, {}, { type: 'self_hosted' }), 400, 'self-hosted');
});

test("a person's fork or import of a run is an ordinary session, without the run's token or its notes", async () => {
  const app = (await gitHost()).repository('team/app', 'the-token');
  const store = await newStore(cuttle);
  const trial = await runOf(obey, {
    prompt: `$ echo run > ${NOTES}/run.md; git -C app commit -q --allow-empty -m Mine`,
    resources: [app.resource, store.resource()],
  });
  const [fork, copy] = [await forkOf(trial), await imported(cuttle, await exportOf(cuttle, trial.id))];
  const listed = (await all(cuttle.beta.sessions.list())).map(({ id }) => id);
  expect(listed).toEqual(expect.arrayContaining([fork.id, copy.id]));
  for (const session of [fork, copy]) expect(await session.retrieve()).not.toHaveProperty('trial_of');

  await run(fork, `echo fork > ${NOTES}/fork.md`);
  expect(await store.files()).toEqual({ '/fork.md': 'fork\n' });
  const push = 'git -C /workspace/app push';
  expect((await run(fork, push)).text).toMatch(/could not read Username|Authentication failed/);
  const [{ id }] = (await fork.retrieve()).resources;
  await cuttle.beta.sessions.resources.update(id, { session_id: fork.id, authorization_token: 'the-token' });
  await run(fork, push);
  expect(app.git('log', '-1', '--format=%s')).toBe('Mine');
});

test.for(['trialOf', 'trial_of'])('no client can set %s', async (field) => {
  const { id, agent, environment_id } = await (await cuttle.converse()).retrieve();
  const claim = { [field]: 'eval_mine' };
  for (const [path, body] of [
    ['/v1/sessions', { agent: agent.id, environment_id, ...claim }],
    [`/v1/sessions/${id}`, claim],
    [`/v1/sessions/${id}/fork`, claim],
  ])
    await expectRefusal(cuttle.client.post(path, { body }), 400, field);
});
