import { expect, test } from 'vitest';
import { ownDeployment } from '../support/deployment.js';
import { INSIDE } from '../support/sandboxes.js';
import { USERS } from '../support/server.js';
import { reachingMirrors } from './mirrors.js';
import { environmentOf, layersOf, sessionIn } from './sessions.js';

test.each(USERS)(
  'apt packages are installed once, and only add (ordinary user: %s)',
  async (ordinaryUser) => {
    const cuttle = await ownDeployment({ ordinaryUser, env: reachingMirrors() });
    const environment = await environmentOf(cuttle, {
      networking: { type: 'limited', allow_package_managers: true },
      // ssl-cert makes a group, and hands it files.
      packages: { apt: ['hello', 'ssl-cert'], npm: ['semver@7.6.0'] },
    });

    const use = `hello; node -p "require('semver/package.json').version"; stat -c %G /etc/ssl/private
    type -P make rg jq unzip | wc -l`;
    const expected = { text: 'Hello, world!\n7.6.0\nssl-cert\n4', errors: [] };
    const [first, second] = [await sessionIn(cuttle, environment), await sessionIn(cuttle, environment)];
    expect(await first.run(use)).toEqual(expected);
    await first.run(
      `${INSIDE} sudo rm /usr/bin/hello; sudo rm -r /etc/ssl/private; sudo mkdir /etc/ssl/private`,
    );
    expect(await second.run(use)).toEqual(expected);
    expect(cuttle.server.stderr.match(/packages installed/g)).toHaveLength(1);
    expect(layersOf(cuttle)).toHaveLength(1);
    expect((await second.run('sudo touch /opt/packages/new')).text).toContain('Read-only file system');

    for (const id of await cuttle.server.usedSandboxes())
      await cuttle.server.sandboxes().sandbox(id).destroy();
    await expect.poll(() => cuttle.server.stderr.match(/sandbox ended/g)).toHaveLength(2);
    expect((await first.run('command -v hello; sudo ls /etc/ssl/private; semver 1.2.3')).text).toBe('1.2.3');
  },
);

test('a list whose manager is missing names the apt package that has it', async () => {
  const cuttle = await ownDeployment();
  const lacking = await environmentOf(cuttle, { packages: { go: ['example.test/tool'] } });
  expect((await (await sessionIn(cuttle, lacking)).run('true')).errors).toEqual([
    expect.stringContaining('The sandbox has no go. Add golang-go'),
  ]);
});
