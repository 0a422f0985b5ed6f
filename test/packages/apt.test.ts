import { describe, expect, test } from 'vitest';
import { sourcesOf } from '../../src/hands/sandbox/bubblewrap/debootstrap.js';
import { cli } from '../support/cli.js';
import { expectRefusal, ownDeployment } from '../support/deployment.js';
import { isRoot } from '../support/server.js';
import { giveRootfs, reachingMirrors } from './mirrors.js';
import { environmentOf, layersOf, sessionIn } from './sessions.js';

describe.skipIf(!isRoot && !process.env.CI).each([
  { user: 'root', ordinaryUser: false },
  { user: 'an ordinary user', ordinaryUser: true },
])('a server run by $user (the root filesystem needs root)', ({ ordinaryUser }) => {
  test('refuses apt until it has a root filesystem, and then installs real packages once', {
    timeout: 900_000,
  }, async () => {
    const cuttle = await ownDeployment({ ordinaryUser, env: reachingMirrors() });
    const config = {
      networking: { type: 'limited', allow_package_managers: true },
      // ssl-cert makes a group, and hands it files.
      packages: { apt: ['hello', 'ssl-cert'], npm: ['semver@7.6.0'] },
    };
    await expectRefusal(environmentOf(cuttle, config), 400, 'sudo cuttle rootfs');
    await giveRootfs(cuttle.server);
    const environment = await environmentOf(cuttle, config);

    const use = `hello; semver 1.2.3; node -p "require('semver/package.json').version"; whoami`;
    const expected = { text: 'Hello, world!\n1.2.3\n7.6.0\nagent', errors: [] };
    const [first, second] = [await sessionIn(cuttle, environment), await sessionIn(cuttle, environment)];
    expect(await first.run(use)).toEqual(expected);
    expect(await second.run(use)).toEqual(expected);
    expect(cuttle.server.stderr.match(/packages installed/g)).toHaveLength(1);
    expect(layersOf(cuttle)).toHaveLength(1);

    const { text } = await second.run('touch /usr/bin/new /etc/new /var/new /opt/packages/new');
    expect(text.match(/Read-only file system/g)).toHaveLength(4);

    const lacking = await environmentOf(cuttle, { packages: { apt: ['hello'], go: ['example.test/tool'] } });
    expect(await (await sessionIn(cuttle, lacking)).run('hello')).toEqual({
      text: 'Hello, world!',
      errors: [expect.stringContaining('The sandbox has no go. Add golang-go')],
    });
  });
});

test('`cuttle rootfs` says what it needs', async () => {
  const failure = cli({}, 'rootfs', '--data-dir', '/nonexistent/cuttle');
  await expect(failure).rejects.toThrow(isRoot ? 'Start the server once' : 'needs root');
});

test("the root filesystem takes the release's own mirrors, without their passwords", () => {
  const targets = [
    'https://vendor.test/apt/ trixie stable',
    'http://security.test/ trixie-security main',
    'https://user:secret@mirror.test/debian/ trixie main',
    'https://user:secret@mirror.test/debian/ trixie main',
    'http://mirror.test/debian/ sid main',
  ];
  expect(sourcesOf(targets.join('\n'), 'trixie')).toEqual([
    { url: 'https://mirror.test/debian/', suite: 'trixie', component: 'main' },
    { url: 'http://security.test/', suite: 'trixie-security', component: 'main' },
  ]);
  expect(() => sourcesOf(targets[1], 'trixie')).toThrow('no http or https mirror');
});
