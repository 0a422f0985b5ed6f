// Which system a session gets, and that it keeps it. Each build here is the real `standard`, under another id.

import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Systems } from '../../src/hands/sandbox/systems/systems.js';
import { forkOf, obey, run } from '../forks/forking.js';
import { environmentOf, sessionIn } from '../packages/sessions.js';
import { cli } from '../support/cli.js';
import { ofType } from '../support/conversation.js';
import { expectRefusal, ownDeployment } from '../support/deployment.js';
import { replaceSandbox } from '../support/sandboxes.js';
import { CACHE_DIR, isRoot } from '../support/server.js';
import { exportOf, imported } from '../transfer/archives.js';

const emptyCache = () => mkdtempSync(join(process.env.CUTTLE_TEST_SCRATCH, 'cache-'));

/** Adds a build, which becomes the current one, and which sets `BUILD`. Gives the way to remove it. */
function addBuild(cache: string, name: string, number: number) {
  const { root, ...standard } = new Systems(CACHE_DIR).find('standard');
  const id = `${name}@${String(number).repeat(12)}`;
  const folder = join(cache, 'systems', id);
  mkdirSync(folder, { recursive: true });
  symlinkSync(root, join(folder, 'root'));
  writeFileSync(join(folder, 'system.json'), JSON.stringify({ ...standard, id, env: { BUILD: id } }));
  rmSync(join(cache, 'systems', name), { force: true });
  symlinkSync(id, join(cache, 'systems', name));
  return () => rmSync(folder, { recursive: true });
}

const WHICH = 'printenv BUILD || echo host';

test("with nothing built, sandboxes have the host's programs, and the banner and the doctor say so", async () => {
  const cache = emptyCache();
  const cuttle = await ownDeployment({ env: { CUTTLE_CACHE_DIR: cache } });
  await expect.poll(() => cuttle.server.stdout).toMatch(/system host.*\n.*not built.*cuttle rootfs/);
  const env = { PATH: process.env.PATH, HOME: cache, CUTTLE_MODEL_BASE_URL: cuttle.model.url };
  const { stdout } = await cli(env, 'doctor', '--json').catch((failure) => failure);
  expect(JSON.parse(stdout)).toContainEqual(
    expect.objectContaining({ name: 'system', fix: expect.stringContaining('cuttle rootfs') }),
  );
  await expectRefusal(environmentOf(cuttle, { packages: { apt: ['jq'] } }), 400, 'run: cuttle rootfs');
  await expectRefusal(environmentOf(cuttle, { image: 'standard' }), 400, 'run: cuttle rootfs');
  await expectRefusal(environmentOf(cuttle, { image: '../etc' }), 400, 'It has: host.');

  const early = await cuttle.converse(obey);
  expect((await run(early, `${WHICH}; command -v sudo | grep -c cuttle`)).text).toContain('host\n0');
  expect(JSON.stringify(early.requests()[0].system)).not.toContain('sudo');

  // It needs no restart, and changes only new sessions.
  addBuild(cache, 'standard', 1);
  await replaceSandbox(cuttle.server);
  expect((await run(early, WHICH)).text).toBe('host');
  const late = await cuttle.converse(obey);
  expect((await run(late, WHICH)).text).toBe('standard@111111111111');
  expect((await cuttle.client.get(`/v1/sessions/${late.id}/hands`)).data[0].system).toBe(
    'standard@111111111111',
  );
  expect(JSON.stringify(late.requests()[0].system)).toContain('sudo needs no password');

  const onHost = await sessionIn(cuttle, await environmentOf(cuttle, { image: 'host' }));
  expect((await onHost.run(WHICH)).text).toBe('host');
  await expectRefusal(environmentOf(cuttle, { image: 'host', packages: { apt: ['jq'] } }), 400, 'read-only');
  addBuild(cache, 'other', 2);
  const onOther = await sessionIn(cuttle, await environmentOf(cuttle, { image: 'other' }));
  expect((await onOther.run(WHICH)).text).toBe('other@222222222222');
});

test('a session keeps its build through a rebuild, and a server that lacks it says so', async () => {
  const cache = emptyCache();
  const removeFirst = addBuild(cache, 'standard', 1);
  const cuttle = await ownDeployment({
    config: { sandboxes: { spares: 0 } },
    env: { CUTTLE_CACHE_DIR: cache },
  });
  expect(cuttle.server.stdout).not.toContain('system host');
  const session = await cuttle.converse(obey);
  await run(session, 'echo kept | sudo tee /etc/note');
  const removeSecond = addBuild(cache, 'standard', 2);

  await replaceSandbox(cuttle.server);
  const look = `${WHICH}; cat /etc/note`;
  const archive = await exportOf(cuttle, session.id);
  for (const each of [session, await forkOf(session), await imported(cuttle, archive)])
    expect((await run(each, look)).text).toBe('standard@111111111111\nkept');

  removeFirst();
  const moved = await imported(cuttle, archive);
  expect((await run(moved, look)).text).toBe('standard@222222222222\nkept');
  expect(ofType(await moved.history(), 'session.error').at(-1).error.message).toMatch(
    /began on the system standard@1+, which this server lacks.*cuttle rootfs --save/,
  );

  removeSecond();
  expect((await run(await imported(cuttle, archive), look)).text).toMatch(/standard@1+\..*cuttle rootfs/);
});

test.skipIf(!isRoot)(
  "a user with no subordinate ids gets the host's programs, and is told the fix",
  async () => {
    const cuttle = await ownDeployment({ ordinaryUser: true, noSubordinateIds: true });
    await expect.poll(() => cuttle.server.stdout).toContain('sudo usermod --add-subuids');
    expect((await (await cuttle.workbench()).bash('touch /usr/new')).text).toContain('Read-only');
  },
);
