import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, message, ofType } from '../support/conversation.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { gitHost } from '../support/git.js';
import { noSandboxes, soleSandbox, storedBytes } from '../support/sandboxes.js';
import { REACHING } from '../support/upstream.js';
import { forkOf, obey, requestFork, run } from './forking.js';

const cuttle = useDeployment({ env: REACHING });

test('a fork at any event has the changes of the calls that had a result, and of no other', async () => {
  const calls = [bash('echo 1 >> tally'), bash('echo 2 >> tally')];
  const parent = await cuttle.converse((request) =>
    request.messages.length > 1 || obey(request).calls ? obey(request) : { text: 'Two.', calls },
  );
  await parent.turn('Count.');
  await run(parent, 'echo 3 >> tally');

  const history = await parent.history();
  for (const [index, { id }] of history.entries()) {
    const done = ofType(history.slice(0, index + 1), 'agent.tool_result').length;
    const fork = await forkOf(parent, { event_id: id });
    expect((await fork.retrieve()).status).toBe('idle');
    expect((await fork.history()).slice(0, index + 1)).toEqual(history.slice(0, index + 1));
    expect((await run(fork, 'echo tally $(cat tally 2>/dev/null); echo x >> tally')).text).toBe(
      ['tally', 1, 2, 3].slice(0, done + 1).join(' '),
    );
    await cuttle.beta.sessions.delete(fork.id);
  }
  expect((await run(parent, 'cat tally')).text).toBe('1\n2\n3');
}, 60_000);

test('a fork at a result waits for its checkpoint, and leaves out the call that is running', async () => {
  const calls = [
    bash('mkdir many && cd many && seq 3000 | xargs touch'),
    bash('touch /workspace/later; sleep 60'),
  ];
  const parent = await cuttle.converse((request) =>
    request.messages.length > 1 ? obey(request) : { calls },
  );
  await parent.send(message('Go.'));
  const result = (await parent.until('agent.tool_result')).at(-1);

  for (const fork of await Promise.all([forkOf(parent, { event_id: result.id }), forkOf(parent)])) {
    expect(ofType(await fork.history(), 'agent.tool_result')[1]).toMatchObject({
      is_error: true,
      content: [{ text: expect.stringContaining('unknown') }],
    });
    expect(await run(fork, 'ls ..; ls | wc -l')).toMatchObject({
      text: 'many\n3000',
      note: expect.stringMatching(/is a fork.*Running processes/),
    });
    expect((await run(fork, 'true')).note).toBeUndefined();
  }
  expect((await parent.retrieve()).status).toBe('running');
  await parent.send({ type: 'user.interrupt' });
  await parent.until();
});

test('forks of forks outlive their parents, and the last to go takes the files with it', async () => {
  const own = await ownDeployment({ config: { checkpoints: { collect_every_seconds: 0.05 } } });
  const stored = (word) => storedBytes(own.server).includes(word);
  const parent = await own.converse(obey);
  const first = await run(parent, 'echo first-draft > draft');
  const second = await run(parent, 'echo second-draft > draft');
  await run(parent, 'echo third-draft > draft');
  const child = await forkOf(parent, { event_id: second.id });
  const unused = await forkOf(child);
  await own.beta.sessions.delete(parent.id);
  await expect.poll(() => stored('third-draft')).toBe(false);

  const read = await run(child, 'cat draft');
  expect(read.text).toBe('second-draft');
  const forks = [];
  for (const { id } of [first, second, read]) forks.push(await forkOf(child, { event_id: id }));
  forks.push(await forkOf(unused));
  await own.beta.sessions.delete(child.id);
  await own.server.stop();
  await own.server.start();
  const results = [];
  for (const fork of forks) results.push(await run(await fork.open(), 'cat draft'));
  expect(results).toMatchObject(
    ['first', 'second', 'second', 'second'].map((word) => ({
      text: `${word}-draft`,
      note: expect.stringContaining('is a fork'),
    })),
  );

  for (const { id } of forks) await own.beta.sessions.delete(id);
  await own.beta.sessions.delete(unused.id);
  await expect.poll(() => storedBytes(own.server).length).toBe(0);
});

test('a point whose files have expired is refused, and the end of a session never is', async () => {
  const own = await ownDeployment({
    config: { checkpoints: { expire_days: 0, collect_every_seconds: 0.05 } },
  });
  const parent = await own.converse(obey);
  const first = await run(parent, 'echo first-draft > draft');
  await run(
    parent,
    'echo second-draft > draft; (until [ -e go ]; do sleep 0.01; done; touch late) > /dev/null 2>&1 &',
  );
  const [sandbox] = await own.server.usedSandboxes();
  writeFileSync(join(own.server.dataDir, 'sandboxes', sandbox, 'workspace', 'go'), '');
  await (await soleSandbox(own.server)).made('late');
  await own.beta.sessions.archive(parent.id);
  await expect.poll(() => storedBytes(own.server).includes('first-draft')).toBe(false);

  await expectRefusal(requestFork(parent, { event_id: first.id }), 400, 'have expired');
  expect((await own.beta.sessions.list({ include_archived: true })).data).toHaveLength(1);
  const fork = await forkOf(parent);
  expect(await fork.retrieve()).toMatchObject({ status: 'idle', archived_at: null });
  expect((await run(fork, 'cat draft; ls late')).text).toBe('second-draft\nlate');
});

test('a point whose checkpoint failed is refused, and one whose call was lost is not', async () => {
  const own = await ownDeployment();
  const parent = await own.converse(obey);
  const blobs = join(own.server.dataDir, 'blobs');
  writeFileSync(blobs, 'in the way');
  const unsaved = await run(parent, 'echo 1 > one');
  await expectRefusal(requestFork(parent), 400, 'never saved');
  const listed = await own.client.get(`/v1/sessions/${parent.id}/events/${unsaved.id}/files`);
  expect(listed.unavailable.code).toBe('files_not_saved');
  rmSync(blobs);
  await run(parent, 'echo 2 > two');

  await parent.send(message('$ touch three; sleep 60'));
  const sandbox = await soleSandbox(own.server);
  await sandbox.made('three');
  sandbox.kill();
  await parent.until();
  await noSandboxes(own.server);
  expect((await run(await forkOf(parent), 'ls')).text).toBe('one\ntwo');
  // The next turn began by making up for it.
  expect((await run(await forkOf(parent, { event_id: unsaved.id }), 'ls')).text).toBe('one');
});

test('a fork keeps the vaults and the clones, and has a token of its own', async () => {
  const host = await gitHost();
  const app = host.repository('team/app', 'the-token');
  const auth = {
    type: 'environment_variable',
    secret_name: 'KEY',
    secret_value: 'a-long-secret',
    networking: { type: 'unrestricted' },
  };
  const vault = await cuttle.vault(auth);
  const parent = await cuttle.converse(obey, {}, { resources: [app.resource], vault_ids: [vault.id] });
  await run(parent, 'cd app && git commit -qm Unpushed --allow-empty');
  const [fork, other] = [await forkOf(parent), await forkOf(parent)];
  await cuttle.beta.sessions.delete(parent.id);
  const [{ id }] = (await other.retrieve()).resources;
  await cuttle.beta.sessions.resources.update(id, { session_id: other.id, authorization_token: 'wrong' });

  expect((await run(fork, 'git push -q && echo $KEY')).text).toMatch(/^ANTHROPIC_SECRET_PLACEHOLDER/);
  expect(app.git('log', '--format=%s')).toBe('Unpushed\nfirst');
  expect((await run(other, 'git log -1 --format=%s; git pull -q 2>/dev/null || echo refused')).text).toBe(
    'Unpushed\nrefused',
  );
});
