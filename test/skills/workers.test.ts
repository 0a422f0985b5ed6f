// Skills on self-hosted environments, with the SDK's real worker and a real `cuttle worker`.

import { hash, randomBytes } from 'node:crypto';
import Anthropic from '@anthropic-ai/sdk';
import { expect, onTestFinished, test } from 'vitest';
import { bash, message, ofType } from '../support/conversation.js';
import { flipBitOf } from '../support/damage.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { announcedIn, folderOf, newSkill, newVersion, systemOf, unpacked } from '../support/skills.js';
import { doing } from '../support/team.js';
import { site } from '../worker/site.js';

const cuttle = useDeployment();
const RUN = { 'run.sh': '#!/bin/sh\necho ran' };
const bearing = (authToken: string) =>
  new Anthropic({ baseURL: cuttle.url, apiKey: null, authToken, logLevel: 'off', maxRetries: 0 });

test("the SDK's worker downloads the versions that the session began with, its roster's too", async () => {
  const office = await site(cuttle);
  const [notes, sums] = [
    await newSkill(cuttle, 'notes', 'Old.', RUN),
    await newSkill(cuttle, 'sums', 'Add.'),
  ];
  const member = await cuttle.agent([], { name: 'worker', skills: [sums] });
  const conversation = await cuttle.converse(
    doing(bash('tail -qn 1 skills/*/SKILL.md && skills/notes/run.sh')),
    { skills: [notes], multiagent: { type: 'coordinator', agents: [member.id] } },
    { environment_id: office.id },
  );
  await newVersion(cuttle, notes, 'notes', 'New.');
  await cuttle.beta.skills.delete(sums.skill_id);

  const [environmentKey, stop] = [office.key.key, new AbortController()];
  const running = bearing(environmentKey)
    .beta.environments.work.worker({
      environmentId: office.id,
      environmentKey,
      workdir: folderOf(),
      signal: stop.signal,
    })
    .run();
  onTestFinished(async () => {
    stop.abort();
    await running;
  });
  await conversation.send(message('Go.'));
  const [{ content }] = ofType(await conversation.until('agent.message'), 'agent.message');
  expect(content[0].text.trim()).toBe('Old.\nAdd.\nran');
  expect(announcedIn(systemOf(conversation.requests()[0]))).toMatchObject([
    { path: 'skills/notes/SKILL.md' },
  ]);
});

test("an environment's key opens the skills of its sessions, and an item's token those of its own", async () => {
  const office = await site(cuttle);
  const [first, second, unused] = [await newSkill(cuttle), await newSkill(cuttle), await newSkill(cuttle)];
  const start = (skill, { id }) => cuttle.converse([], { skills: [skill] }, { environment_id: id });
  await start(first, office);
  const byKey = bearing(office.key.key);
  const { secret } = await byKey.beta.environments.work.poll(office.id);
  const byToken = bearing(JSON.parse(Buffer.from(secret, 'base64url').toString()).sessions_token);
  await start(second, office);
  await start(unused, await site(cuttle));

  const download = async ({ beta: { skills } }, { skill_id }) =>
    skills.versions.download((await skills.versions.retrieve('latest', { skill_id })).id, { skill_id });
  for (const [client, skill] of [
    [byKey, first],
    [byKey, second],
    [byToken, first],
  ])
    expect(Object.keys(await unpacked(download(client, skill)))).toEqual(['SKILL.md']);
  await expectRefusal(download(byToken, second), 403, 'its own sessions');
  await expectRefusal(download(byKey, unused), 403, 'its own sessions');
  await expectRefusal(byKey.beta.skills.list(), 403, "worker's key");
});

test('a `cuttle worker` mounts them read-only', async () => {
  const office = await site(cuttle);
  await office.worker();
  const data = randomBytes(5 * 2 ** 20);
  const skills = [await newSkill(cuttle, 'notes', 'Run it.', { ...RUN, data })];
  const bench = await cuttle.workbench({ skills }, { environment_id: office.id });
  const { text } = await bench.bash('cd skills/notes && ./run.sh && sha256sum data && touch new 2>&1');
  expect(text).toMatch(new RegExp(`^ran\\n${hash('sha256', data)} +data\\n.*Read-only file system`));
});

test('a `cuttle worker` goes on without a skill that is damaged, and names it', async () => {
  const office = await site(cuttle);
  await office.worker();
  const skills = [await newSkill(cuttle, 'notes', 'Precious.')];
  flipBitOf('Precious.', cuttle.server);
  const bench = await cuttle.workbench({ skills }, { environment_id: office.id });
  expect((await bench.bash('echo ran')).content).toMatchObject([
    { text: 'ran' },
    { text: expect.stringContaining('damaged: "/workspace/skills/notes"') },
  ]);
});
