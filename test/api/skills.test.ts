import { expect, test } from 'vitest';
import { clientFor, MODEL, TOOLSET } from '../support/client.js';
import { all } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { deploy } from '../support/schedules.js';
import {
  announcedIn,
  newSkill,
  newVersion,
  parts,
  skillMd,
  systemOf,
  unpacked,
  zipOf,
} from '../support/skills.js';

const cuttle = useDeployment();
const idsOf = async (list) => (await all(list)).map(({ id }) => id);

async function tenant() {
  const workspace = await cuttle.client.post('/v1/workspaces', { body: { name: 'tenant' } });
  return clientFor(cuttle.url, (await cuttle.newKey({ workspace_id: workspace.id, role: 'admin' })).key);
}

test('a skill is made, read, listed and deleted', async () => {
  const { skills } = (await tenant()).beta;
  const files = parts({ 'notes/SKILL.md': skillMd() });
  const skill = await skills.create(files);
  expect(skill).toEqual({
    type: 'skill',
    id: expect.stringMatching(/^skill_/),
    display_name: 'notes',
    latest_version_id: expect.any(String),
    source: { type: 'custom' },
    created_at: skill.updated_at,
    updated_at: expect.any(String),
  });
  const named = await skills.create({ ...files, display_name: 'Заметки' });
  expect(await skills.retrieve(named.id)).toMatchObject({ ...named, display_name: 'Заметки' });
  expect(await idsOf(skills.list({ limit: 1, source: 'custom' }))).toEqual([named.id, skill.id]);
  await expectRefusal(
    skills.create({ ...files, display_name: 'a\nb' }),
    400,
    'display_name: Must be one line',
  );

  expect(await skills.delete(skill.id)).toEqual({ type: 'skill_deleted', id: skill.id, skill_id: skill.id });
  await expectRefusal(skills.retrieve(skill.id), 404, skill.id);
  await expectRefusal(skills.versions.list(skill.id), 404, skill.id);
  expect(await idsOf(skills.list({ source: 'custom' }))).toEqual([named.id]);
});

test('latest follows the versions as they come and go, and the last one stays', async () => {
  const { skills } = cuttle.beta;
  const skill = await newSkill(cuttle);
  const { skill_id } = skill;
  const latest = () => skills.versions.retrieve('latest', { skill_id });
  const first = await latest();
  const second = await newVersion(cuttle, skill, 'notes', 'Two.');
  expect(second).toEqual({
    type: 'skill_version',
    id: (await skills.retrieve(skill_id)).latest_version_id,
    skill_id,
    name: 'notes',
    description: 'For notes.',
    created_at: expect.any(String),
  });
  expect([await latest(), await skills.versions.retrieve(first.id, { skill_id })]).toEqual([second, first]);
  await expectRefusal(newVersion(cuttle, skill, 'other', 'Three.'), 400, 'name: Must stay "notes"');
  expect(await idsOf(skills.versions.list(skill_id, { limit: 1 }))).toEqual([second.id, first.id]);

  expect(await skills.versions.delete(second.id, { skill_id })).toEqual({
    type: 'skill_version_deleted',
    id: second.id,
    skill_version_id: second.id,
  });
  expect(await latest()).toEqual(first);
  await expectRefusal(skills.versions.download(second.id, { skill_id }), 404, second.id);
  await expectRefusal(skills.versions.delete(first.id, { skill_id }), 400, 'only version');
});

test("the SDK's reader unpacks a download, with its executable bits", async () => {
  const { skills } = cuttle.beta;
  const long = `${'深い/'.repeat(30)}資料.md`;
  const zip = await zipOf(
    { 'any/SKILL.md': skillMd(), 'any/bin/tool': 'binary', [`any/${long}`]: '内容', 'any/empty': '' },
    { 'any/bin/tool': { executable: true } },
  );
  const { id: skill_id, latest_version_id } = await skills.create(parts({ 'notes.zip': zip }));
  expect(await unpacked(skills.versions.download(latest_version_id, { skill_id }))).toEqual({
    'SKILL.md': skillMd(),
    'bin/tool*': 'binary',
    [long]: '内容',
    empty: '',
  });
});

test('the routes outside beta are the same, and an upload can be repeated', async () => {
  const { skills } = cuttle.client;
  const send = (body: string) =>
    skills.create(parts({ 'SKILL.md': skillMd('notes', 'Notes.', body) }), {
      headers: { 'idempotency-key': 'skill' },
    });
  const skill = await send('One.');
  expect(await send('One.')).toEqual(skill);
  await expect(send('Two.')).rejects.toThrow('Idempotency-Key');
  expect(await skills.retrieve(skill.id)).toEqual(skill);
});

test('an agent keeps "latest", and a session the version that it began with', async () => {
  const { agents, sessions, skills } = cuttle.beta;
  const skill = await newSkill(cuttle);
  const { latest_version_id: first } = await skills.retrieve(skill.skill_id);
  const conversation = await cuttle.converse([], { skills: [skill] });
  const { agent, environment_id } = await conversation.retrieve();
  expect((await agents.retrieve(agent.id)).skills).toEqual([{ ...skill, version: 'latest' }]);
  expect(agent.skills).toEqual([{ ...skill, version: first }]);

  const second = await skills.versions.create(
    skill.skill_id,
    parts({ 'SKILL.md': skillMd('notes', 'New.') }),
  );
  const start = (more = {}) =>
    sessions.create({ agent: { type: 'agent_with_overrides', id: agent.id, ...more }, environment_id });
  expect((await start()).agent.skills).toEqual([{ ...skill, version: second.id }]);
  expect((await start({ skills: agent.skills })).agent.skills).toEqual(agent.skills);
  await expectRefusal(start({ tools: [] }), 400, 'read tool');
  await expectRefusal(sessions.update(conversation.id, { agent: { tools: [] } }), 400, 'read tool');

  await skills.delete(skill.skill_id);
  await conversation.turn('Hello.');
  expect(announcedIn(systemOf(conversation.requests()[0]))).toEqual([
    { name: 'notes', description: 'For notes.', path: '/workspace/skills/notes/SKILL.md' },
  ]);
  await expectRefusal(start(), 400, `agent.skills.0: No skill has the id "${skill.skill_id}"`);
  expect((await start({ skills: [], tools: [] })).agent.skills).toEqual([]);
  expect((await agents.update(agent.id, { name: 'renamed' })).skills).toHaveLength(1);
  expect((await agents.update(agent.id, { skills: null })).skills).toEqual([]);
});

test("an agent cannot name a skill that is not there, or is another workspace's", async () => {
  const [mine, theirs] = [await newSkill(cuttle), await newSkill(await tenant())];
  const naming = (...skills) => cuttle.beta.agents.create({ name: 'a', model: MODEL, skills });
  await expectRefusal(naming(mine, theirs), 400, 'skills.1: No skill has the id');
  await expectRefusal(naming({ ...mine, version: '1' }), 400, 'has no version "1"');
  await expectRefusal(naming(mine, mine), 400, 'listed twice');
  await expectRefusal(naming({ type: 'anthropic', skill_id: 'png' }), 400, 'Anthropic has no skill "png"');
  await expectRefusal(cuttle.beta.agents.update((await naming()).id, { skills: [theirs] }), 400, 'No skill');
});

test("only the operator registers a skill under one of Anthropic's ids, and then every workspace has it", async () => {
  const [xlsx, other] = [{ type: 'anthropic', skill_id: 'xlsx' }, await tenant()];
  const naming = () =>
    other.beta.agents.create({ name: 'a', model: MODEL, tools: [TOOLSET], skills: [xlsx] });
  await expectRefusal(naming(), 400, "client.beta.skills.versions.create('xlsx', { files })");
  const member = clientFor(cuttle.url, (await cuttle.newKey()).key);
  for (const client of [other, member])
    await expectRefusal(newVersion(client, xlsx, 'xlsx', 'No.'), 403, 'admin key');

  const own = await newSkill(other);
  const version = await newVersion(cuttle, xlsx, 'xlsx', 'Use formulas.');
  expect(await other.beta.skills.retrieve('xlsx')).toMatchObject({ source: { type: 'anthropic' } });
  expect(await idsOf(other.beta.skills.list({ limit: 1 }))).toEqual(['xlsx', own.skill_id]);
  expect(await idsOf(other.beta.skills.list({ source: 'anthropic' }))).toEqual(['xlsx']);
  const environment_id = (await other.beta.environments.create({ name: 'e' })).id;
  const session = await other.beta.sessions.create({ agent: (await naming()).id, environment_id });
  expect(session.agent.skills).toEqual([{ ...xlsx, version: version.id }]);

  await expectRefusal(other.beta.skills.delete('xlsx'), 403, 'admin key');
  await cuttle.beta.skills.delete('xlsx');
  await expectRefusal(other.beta.skills.retrieve('xlsx'), 404, 'operator can register');
});

test('a skill is mounted where the model was told, even after its deletion', async () => {
  const skill = await newSkill(cuttle, 'notes', 'Run it.', { 'run.sh': '#!/bin/sh\necho ran' });
  const { bash } = await cuttle.workbench({ skills: [skill] });
  await cuttle.beta.skills.delete(skill.skill_id);
  expect((await bash('tail -n 1 skills/notes/SKILL.md && /workspace/skills/notes/run.sh')).text).toBe(
    'Run it.\nran',
  );
});

test("a deployment's run says that its agent's skill is gone", async () => {
  const skill = await newSkill(cuttle);
  const agent = await cuttle.agent([], { skills: [skill] });
  const environment = await cuttle.beta.environments.create({ name: 'e' });
  const { id } = await deploy(cuttle, { agent: agent.id, environment_id: environment.id });
  await cuttle.beta.skills.delete(skill.skill_id);
  expect((await cuttle.beta.deployments.run(id)).error).toMatchObject({ type: 'skill_not_found_error' });
});

test('a client of the beta skills-2025-10-02 has titles and dated versions, and may delete the last one', async () => {
  const { beta } = await tenant();
  const { skills } = beta;
  const older = { headers: { 'anthropic-beta': 'managed-agents-2026-04-01, skills-2025-10-02' } };
  const files = parts({ 'notes/SKILL.md': skillMd() });
  const skill = await skills.create({ ...files, display_title: 'Notes' }, older);
  const { id: skill_id, latest_version: first } = skill;
  expect(skill).toMatchObject({ display_title: 'Notes', source: 'custom' });
  expect(Math.floor(first / 1000)).toBe(Date.parse(skill.created_at));
  const second = await skills.versions.create(skill_id, files, older);
  expect(await all(skills.list({ source: 'custom' }, older))).toMatchObject([
    { latest_version: second.version },
  ]);
  expect(await all(skills.versions.list(skill_id, {}, older))).toMatchObject([
    second,
    { version: first, directory: 'notes' },
  ]);

  const start = async (version) => {
    const agent = await beta.agents.create({
      name: 'a',
      model: MODEL,
      tools: [TOOLSET],
      skills: [{ type: 'custom', skill_id, version }],
    });
    return beta.sessions.create({
      agent: agent.id,
      environment_id: (await beta.environments.create({ name: 'e' })).id,
    });
  };
  expect((await start(first)).agent.skills).toMatchObject([{ version: skill.latest_version_id }]);

  for (const version of [second.version, first]) await skills.versions.delete(version, { skill_id }, older);
  expect(await skills.retrieve(skill_id, {}, older)).toMatchObject({ latest_version: null });
  await expectRefusal(skills.versions.retrieve(first, { skill_id }, older), 404, first);
  await expectRefusal(start('latest'), 400, 'version');
  await skills.delete(skill_id, {}, older);
});
