// Skills in sandboxes: mounted, found in repositories, and carried by forks and exports.

import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { clientFor, TOOLSET } from '../support/client.js';
import { all, bash, Conversation, ofType } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { gitHost } from '../support/git.js';
import { INSIDE } from '../support/sandboxes.js';
import { announcedIn, newSkill, newVersion, skillMd, systemOf } from '../support/skills.js';
import { delegate, doing, lastTold, reportsIn, team } from '../support/team.js';
import { REACHING } from '../support/upstream.js';
import { archiveOf, entriesOf, exportOf, query, rowCounts, upload } from '../transfer/archives.js';

const cuttle = useDeployment({ env: REACHING, config: { checkpoints: { collect_every_seconds: 1 } } });
const READ = bash('tail -qn 1 skills/*/SKILL.md');

/** What the session's next turn reports, with a model that is `doing(READ)`. */
async function reportOf(id: string, client = cuttle.client) {
  const conversation = await new Conversation(client, id).open();
  const events = await conversation.turn('Go.');
  conversation.close();
  return ofType(events, 'agent.message')
    .at(-1)
    .content[0].text.replace(/\[This session is a fork.*/, '')
    .trim();
}

async function tenant() {
  const workspace = await cuttle.client.post('/v1/workspaces', { body: { name: 'tenant' } });
  const { key } = await cuttle.newKey({ workspace_id: workspace.id });
  return { url: cuttle.url, key, client: clientFor(cuttle.url, key) };
}

test('skills are announced with no sandbox, and cannot be changed from one', async () => {
  const bench = await cuttle.workbench({ skills: [await newSkill(cuttle)] });
  await bench.run();
  const [{ path }] = announcedIn(systemOf(bench.conversation.requests()[0]));
  expect(await cuttle.server.sandboxes().list()).toEqual([]);

  for (const change of [
    'echo x >> notes/SKILL.md',
    'touch notes/new',
    'rm -r notes',
    'mv notes other',
    'mv ../skills ../old',
  ])
    expect(await bench.bash(`${INSIDE} (cd /workspace/skills && ${change})`), change).toMatchObject({
      isError: true,
    });
  expect((await bench.call('read', { file_path: path })).text).toContain('Write it down.');
});

test('a member of a roster is told of its own skills, even one with the name of another', async () => {
  const skill = await newSkill(cuttle, 'notes', 'Old.');
  const { latest_version_id: version } = await cuttle.beta.skills.retrieve(skill.skill_id);
  await newVersion(cuttle, skill, 'notes', 'New.');
  const member = await cuttle.agent(doing(bash('tail -qn 1 skills/{notes.2,sums}/SKILL.md')), {
    name: 'worker',
    skills: [{ ...skill, version }, await newSkill(cuttle, 'sums', 'Add.')],
  });
  const { conversation, lead } = await team(cuttle, [member], { skills: [skill] });
  expect(reportsIn(await lead(delegate('worker')))).toEqual(['Old.\nAdd.']);
  const foldersOf = (request) => announcedIn(systemOf(request)).map(({ path }) => path.split('/')[3]);
  expect([conversation.requests()[0], member.requests()[0]].map(foldersOf)).toEqual([
    ['notes'],
    ['notes.2', 'sums'],
  ]);

  const { agent } = await conversation.retrieve();
  const site = await cuttle.beta.environments.create({ name: 'site', config: { type: 'self_hosted' } });
  await expect(cuttle.beta.sessions.create({ agent: agent.id, environment_id: site.id })).rejects.toThrow(
    'can hold only one',
  );
});

test("a fork keeps a deleted skill or takes its new agent's, and the files go with the last session", async () => {
  const skill = await newSkill(cuttle, 'notes', 'Kept.');
  const [{ content_id }] = query(
    cuttle,
    `select content_id from skill_versions where skill_id = '${skill.skill_id}'`,
  );
  const parent = await cuttle.converse(doing(READ), { skills: [skill] });
  await parent.turn('Go.');
  await cuttle.beta.skills.delete(skill.skill_id);
  const agent = {
    type: 'agent_with_overrides',
    id: (await parent.retrieve()).agent.id,
    skills: [await newSkill(cuttle, 'sums', 'Add.')],
  };
  const fork = (body = {}) => cuttle.client.post(`/v1/sessions/${parent.id}/fork`, { body });
  const [same, other] = [await fork(), await fork({ agent })];
  await cuttle.beta.sessions.delete(parent.id);
  expect([await reportOf(same.id), await reportOf(other.id)]).toEqual(['Kept.', 'Add.']);

  await cuttle.beta.sessions.delete(same.id);
  await expect.poll(() => query(cuttle, `select id from contents where id = '${content_id}'`)).toEqual([]);
});

test('an export brings its skills, and a workspace that has them gets no copy', async () => {
  const member = await cuttle.agent([], { name: 'worker', skills: [await newSkill(cuttle, 'sums', 'Add.')] });
  const { id } = await cuttle.converse(doing(READ), {
    skills: [await newSkill(cuttle, 'notes', 'Moved.')],
    multiagent: { type: 'coordinator', agents: [member.id, { type: 'self' }] },
  });
  const archive = await exportOf(cuttle, id);
  const before = rowCounts(cuttle, 'skills');
  expect((await upload(cuttle, archive)).body.agent).toEqual((await cuttle.beta.sessions.retrieve(id)).agent);
  expect(rowCounts(cuttle, 'skills')).toEqual(before);

  const there = await tenant();
  const { body: session } = await upload(there, archive);
  expect(await reportOf(session.id, there.client)).toBe('Moved.\nAdd.');
  const made = await all(there.client.beta.skills.list());
  expect(made.map(({ display_name }) => display_name).sort()).toEqual(['notes', 'sums']);
  await there.client.beta.sessions.create({
    agent: session.agent.id,
    environment_id: session.environment_id,
  });
});

test("an archive's skills are checked as an upload is, and a refusal stores none", async () => {
  const { id } = await cuttle.converse([], {
    skills: [await newSkill(cuttle), await newSkill(cuttle, 'sums')],
  });
  const [manifest, first, second, ...rest] = await entriesOf(await exportOf(cuttle, id));
  const holding = async (entry) => ({ ...second, body: gunzipSync(await archiveOf([entry])) });
  const there = await tenant();
  const before = rowCounts(cuttle, 'skills contents');
  for (const [entries, cause] of [
    [[], 'lacks the skill version'],
    [[await holding({ name: '../SKILL.md', body: skillMd() })], 'leads out'],
    [[await holding({ name: 'SKILL.md', type: 'symlink', linkname: 'other' })], 'not a plain file'],
  ]) {
    const { body } = await upload(there, await archiveOf([manifest, first, ...entries, ...rest]));
    expect(body.error.message).toMatch(cause);
  }
  expect(rowCounts(cuttle, 'skills contents')).toEqual(before);
});

async function repositoryWithSkills() {
  const app = (await gitHost()).repository('team/app');
  for (const [folder, text] of Object.entries({
    '.claude/skills/release': '\ufeff---\r\ndescription: >\r\n  Cuts a\r\n  release.\r\n---\r\n',
    ".claude/skills/it's $broken": 'No front matter.',
    '.claude/skills/label': '---\ndescription: Use when: tagging\n---\n',
    '.claude/skills/too/deep': skillMd('deep'),
    'lib/.claude/skills/nested': skillMd('nested'),
  })) {
    const path = join(app.git('rev-parse', '--show-toplevel'), folder);
    mkdirSync(path, { recursive: true });
    writeFileSync(join(path, 'SKILL.md'), text);
  }
  app.commit('skills');
  return { resources: [app.resource] };
}

test("a repository's skills come once, with the first result, and leave the system prompt as it was", async () => {
  const { bash, conversation } = await cuttle.workbench({}, await repositoryWithSkills());
  await bash('true');
  const [first, second] = conversation.requests();
  expect(announcedIn(lastTold(second))).toEqual([
    {
      name: "it's $broken",
      problem: expect.stringContaining('two lines of "---"'),
      path: "/workspace/app/.claude/skills/it's $broken/SKILL.md",
    },
    { name: 'label', description: 'Use when: tagging', path: '/workspace/app/.claude/skills/label/SKILL.md' },
    {
      name: 'release',
      description: 'Cuts a release.',
      path: '/workspace/app/.claude/skills/release/SKILL.md',
    },
  ]);
  expect(second.system).toEqual(first.system);
  await cuttle.server.stop();
  await cuttle.server.start();
  await conversation.open();
  expect((await bash('echo again')).content).toHaveLength(1);
});

test("an agent that cannot read is not told of a repository's skills", async () => {
  const tools = [{ ...TOOLSET, configs: [{ name: 'read', enabled: false }] }];
  const { bash } = await cuttle.workbench({ tools }, await repositoryWithSkills());
  expect((await bash('ls app')).content).toEqual([{ type: 'text', text: 'README\nlib' }]);
});

test('a repository at /workspace and the skills within it are both there', async () => {
  const [resource] = (await repositoryWithSkills()).resources;
  const resources = [{ ...resource, mount_path: '/workspace' }];
  const { bash } = await cuttle.workbench({ skills: [await newSkill(cuttle)] }, { resources });
  const { text, content } = await bash('git status --short && ls README skills/*/*');
  expect(text).toBe('README\nskills/notes/SKILL.md');
  expect(announcedIn(content[1].text).at(-1).path).toBe('/workspace/.claude/skills/release/SKILL.md');
});
