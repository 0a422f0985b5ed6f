// `cuttle apply` on a project that has a folder for each kind of resource.

import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { readManifests } from '../../src/cli/apply/manifests.js';
import { MODEL } from '../support/client.js';
import { newFolder } from './command.js';
import { useCommandLine } from './command-line.js';

const { cuttle, run, json } = useCommandLine();

function project(files, root = newFolder()) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

const markdown = (fields, text = '') => `---\n${fields}\n---\n\n${text}\n`;
const actions = (outcomes) => outcomes.map(({ type, name, action }) => `${action} ${type} ${name}`);

const DEPLOYMENT = `agent: ./agent.md
environment_id: ../../environments/desk.yaml
vaults: [work]
resources:
  - path: ./memory_store_taste.yaml
    access: read_only
  - ../../memory_stores/notes.md`;

const PROJECT = {
  'package.json': '{ "type": "module" }',
  'README.md': '# Ours',
  'slack/agent.yaml': 'of: another program',
  'agents/checker/agent.yaml': `name: Checker\nmodel: ${MODEL}\nskills: [tagging]`,
  'agents/brief/agent.md': markdown(
    `model: ${MODEL}
description: Use when: briefing
tools: [{ type: agent_toolset_20260401 }, ./tools.json]
skills: [../../skills/*]
multiagent: { type: coordinator, agents: [../checker/agent.yaml] }`,
    'Be brief.\n\n---\n\nVery.',
  ).replaceAll('\n', '\r\n'),
  'agents/brief/tools.json':
    '[{"type": "custom", "name": "ask", "description": "Asks.", "input_schema": {"type": "object"}}]',
  'agents/brief/deployment.md': markdown(DEPLOYMENT, 'Write it.'),
  'agents/brief/memory_store_taste.yaml': 'description: What they like',
  'environments/desk.yaml': 'config: { type: cloud }',
  'memory_stores/notes.md': '---\n---\nWhat happened.',
  'vaults/ours.yaml': 'display_name: work',
  'skills/tagging/SKILL.md': markdown('description: Use when: tagging'),
  'skills/tagging/bin/tag': '#!/bin/sh\n',
  'skills/tagging/.env': 'TOKEN=swordfish',
  'skills/signing/SKILL.md': markdown('description: Signs.'),
};
const DECLARED = [
  'skill signing',
  'skill tagging',
  'environment desk',
  'memory_store taste',
  'memory_store notes',
  'vault work',
  'agent Checker',
  'agent brief',
  'deployment brief',
];
const all = (action) => DECLARED.map((each) => `${action} ${each}`);

test('a project is rehearsed, applied, left alone the second time, and then changed where its files are', async () => {
  const root = project(PROJECT);
  const plan = await run('apply', root, '--dry-run', '--json');
  expect(plan.stderr).toContain(`Not applied: ${root}/package.json, ${root}/skills/tagging/.env\n`);
  expect(actions(JSON.parse(plan.stdout || '[]')), plan.stderr).toEqual(all('create'));
  for (const kind of ['skills', 'vaults', 'memory_stores'])
    expect((await cuttle.client.get(`/v1/${kind}`)).data).toEqual([]);

  const made = await json('apply', root);
  const [signing, tagging, desk, taste, notes, work, checker, brief, deployment] = made.map(({ id }) => id);
  expect(await cuttle.beta.agents.retrieve(brief)).toMatchObject({
    description: 'Use when: briefing',
    system: 'Be brief.\n\n---\n\nVery.',
    tools: [{}, { name: 'ask' }],
    skills: [{ skill_id: signing }, { skill_id: tagging }],
    multiagent: { agents: [{ id: checker }] },
  });
  expect(await cuttle.beta.deployments.retrieve(deployment)).toMatchObject({
    agent: { id: brief },
    environment_id: desk,
    vault_ids: [work],
    resources: [{ memory_store_id: taste, access: 'read_only' }, { memory_store_id: notes }],
    initial_events: [{ content: [{ text: 'Write it.' }] }],
  });
  expect(actions(await json('apply', root))).toEqual(all('none'));

  const edits = {
    'skills/tagging/bin/tag': '#!/bin/sh\ngit tag\n',
    'skills/tagging/.env': 'TOKEN=marlin',
    'memory_stores/notes.md': '---\n---\n',
    'vaults/ours.yaml': 'name: work\nmetadata: { team: ops }',
  };
  const changed = (await json('apply', project(edits, root))).filter(({ action }) => action !== 'none');
  expect(changed).toMatchObject([
    { id: tagging, changes: [{ field: 'bin/tag', file: 'changed' }] },
    { id: notes, changes: [{ field: 'description', from: 'What happened.', to: '' }] },
    { id: work, changes: [{ field: 'metadata.team', to: 'ops' }] },
  ]);
  expect((await cuttle.beta.skills.versions.list(tagging)).data).toHaveLength(2);
});

test('a mistake beside a reference to what is still to be made stops everything', async () => {
  const root = project({
    'memory_stores/fresh.yaml': 'description: New',
    'environments/fresh.yaml': 'description: New',
    'agents/fresh.yaml': `model: ${MODEL}`,
    'deployments/fresh.md': markdown(
      'agent: fresh\nenvironment: fresh\nresources: [fresh, { type: file, file_id: file_0 }]',
      'Go.',
    ),
  });
  expect(await run('apply', root)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/file_0.*Nothing was changed/s),
  });
});

test('a file brings along those that it names by path', async () => {
  const { manifests, problems } = await readManifests([join(project(PROJECT), 'agents/brief/deployment.md')]);
  expect(problems).toEqual([]);
  expect(manifests.map(({ type, name }) => `${type} ${name}`)).toEqual(
    DECLARED.filter((each) => each !== 'vault work'),
  );
});

test.for([
  [
    'vaults/a.yaml',
    'name: a\ncredentials: [{ token: swordfish }]',
    /a.yaml:2: credentials: .*cuttle credentials set/,
  ],
  ['a.yaml', 'type: credential\nauth: { token: swordfish }', /a.yaml:1: type: .*cuttle credentials set/],
  ['agents/a.md', markdown('model: m\nsystem: One.', 'Two.'), /a.md:3: system: .*not both/],
  ['agents/a.md', 'Only words.', /a.md:1: It must begin with its fields/],
  [
    'agents/a.md',
    markdown('skills: [../skills/none]'),
    /a.md:2: skills.0: There is no folder with a SKILL.md/,
  ],
  ['deployments/a.yaml', 'agent: ./a.yaml', /a.yaml:1: agent: .* exactly one agent/],
  ['a/SKILL.md', markdown('name: a'), /SKILL.md: description: Required/],
])('a mistake in %s is located (%#)', async ([path, text, problem]) => {
  const { problems } = await readManifests([join(project({ [path]: text }), path)]);
  expect(problems).toEqual([expect.stringMatching(problem)]);
  expect(problems[0]).not.toContain('swordfish');
});

test('a link in a skill is refused, so that no file from outside it is uploaded', async () => {
  const root = project({ 'a/SKILL.md': markdown('description: Does.'), private: 'swordfish' });
  symlinkSync('../private', join(root, 'a/notes'));
  expect((await readManifests([join(root, 'a')])).problems).toEqual([
    expect.stringContaining('notes is a link'),
  ]);
});
