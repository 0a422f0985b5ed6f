import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { sourcesOf } from '../../deploy/sandbox/bootstrap.mjs';
import { ownIdRange } from '../../src/hands/sandbox/systems/ids.js';
import { isRoot, NOBODY } from '../support/server.js';
import { link, machineIn, startRegistry, tarOf } from './images.js';

const canRun = isRoot && ['/usr/bin/docker-registry', '/bin/busybox'].every((path) => fs.existsSync(path));

describe.skipIf(!canRun && !process.env.CI)(
  '`cuttle rootfs` (needs root, docker-registry and busybox)',
  () => {
    let [folder, canaries, registry, base] = [];
    const from = (tag) => ['--from', `${registry.host}/test:${tag}`, '--name', tag];
    const untouched = () => {
      expect(fs.readdirSync(canaries)).toEqual(['passwd']);
      expect(fs.readFileSync(`${canaries}/passwd`, 'utf8')).toBe('canary');
      expect(fs.statSync(`${canaries}/passwd`).nlink).toBe(1);
    };

    beforeAll(async () => {
      folder = fs.mkdtempSync(join(tmpdir(), 'cuttle-systems-'));
      fs.chmodSync(folder, 0o755);
      canaries = join(folder, 'canaries');
      fs.mkdirSync(canaries);
      fs.writeFileSync(`${canaries}/passwd`, 'canary');
      execFileSync('chmod', ['-R', 'a+w', canaries]);
      registry = await startRegistry(folder);
      base = await tarOf(
        { name: 'bin/busybox', text: fs.readFileSync('/bin/busybox'), mode: 0o4755 },
        ...['sh', 'setpriv'].map((name) => link(`bin/${name}`, '/bin/busybox')),
        { name: 'etc/passwd', text: 'root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n' },
        ...['srv/gone', 'srv/old/a', 'etc/resolv.conf', 'tmp/left'].map((name) => ({ name })),
      );
      const top = await tarOf(
        { name: 'srv/old/b', text: 'b', uid: 70, gid: 71 },
        ...['srv/.wh.gone', 'srv/old/.wh..wh..opq'].map((name) => ({ name })),
        link('srv/old/c', 'srv/old/b', 'link'),
      );
      const other = await registry.push('other', [base], { architecture: 'mips' });
      await registry.manifest('small', 'index', {
        manifests: [other, await registry.push('own', [base, top])],
      });
    });
    afterAll(async () => {
      await registry?.stop();
      fs.rmSync(folder, { recursive: true });
    });

    test.each([false, true])(
      'pulls, copies and removes an image (as an ordinary user: %s)',
      async (asUser) => {
        const { rootfs, systems, home } = machineIn(folder, { asUser });
        const outputs = await Promise.all([rootfs(...from('small')), rootfs(...from('small'))]);
        const [id] = outputs[0].split(' ');
        expect(outputs.sort()).toEqual(
          ['already in', 'ready'].map((state) => expect.stringContaining(`${id} is ${state}`)),
        );

        const [root, file] = [join(systems, id, 'root'), join(home, 'saved.tar')];
        await rootfs('--save', 'small', file);
        const sandbox = spawn('bwrap', ['--ro-bind', root, '/', '/bin/sh', '-c', 'echo; read line']);
        onTestFinished(() => void sandbox.stdin.end());
        await once(sandbox.stdout, 'data');
        await expect(rootfs('--remove', id)).rejects.toThrow('A sandbox is running');
        await once(sandbox.stdin.end() && sandbox, 'close');
        await rootfs('--remove', id);
        expect(fs.readdirSync(systems)).toEqual(['.lock']);
        await rootfs('--from', file);
        expect(await rootfs('--list')).toContain(`${id}  current`);

        const script =
          'setpriv --help | grep -c ambient-caps; [[ $BASH_VERSION ]] && echo bash /srv/* /srv/old/* /tmp/*; cat /etc/passwd';
        const options = { encoding: 'utf8', env: { PATH: '/usr/bin:/bin' } };
        const tools = 'grep() { busybox grep "$@"; }; cat() { busybox cat "$@"; };';
        expect(
          execFileSync('bwrap', ['--ro-bind', root, '/', '/bin/bash', '-c', tools + script], options),
        ).toBe(
          '1\nbash /srv/old /srv/old/b /srv/old/c /tmp/*\nroot:x:0:0::/root:/bin/sh\nagent:x:1000:1000::/home/agent:/bin/bash\n',
        );
        const { uid, gid } = ownIdRange();
        expect(fs.statSync(`${root}/srv/old/b`)).toMatchObject({ uid: uid + 70, gid: gid + 71, nlink: 2 });
        expect(fs.statSync(`${root}/bin/busybox`).mode & 0o7777).toBe(0o755);
        expect(fs.existsSync(`${root}/etc/resolv.conf`)).toBe(false);
        expect(JSON.parse(fs.readFileSync(`${systems}/small/system.json`, 'utf8')).env).toEqual({ A: 'b=c' });

        const damaged = fs.readFileSync(file);
        damaged[damaged.length >> 1] ^= 1;
        fs.writeFileSync(file, damaged);
        await expect(rootfs('--from', file)).rejects.toThrow('Layer 1');
      },
    );

    test("links and devices in an image touch nothing of the host's", async () => {
      const hostile = await tarOf(
        ...['out', 'opt', 'workspace'].map((name) => link(name, canaries)),
        ...['etc/passwd', 'etc/hosts', 'file'].map((name) => link(name, `${canaries}/passwd`)),
        link('up', `${'../'.repeat(20)}${canaries}`),
        ...['out/planted', 'up/too', 'file', 'out/.wh.passwd'].map((name) => ({ name, text: 'x' })),
        { name: 'null', type: 'character-device', devmajor: 1, devminor: 3 },
      );
      await registry.push('links', [base, hostile], {
        store: (input) => execFileSync('zstd', { input, maxBuffer: 2 ** 24 }),
      });
      const { rootfs, systems } = machineIn(folder);
      await rootfs(...from('links'));
      untouched();
      const root = join(systems, 'links/root');
      for (const name of ['opt', 'workspace', 'etc/passwd'])
        expect(fs.lstatSync(join(root, name)).isSymbolicLink()).toBe(false);
      expect(fs.readFileSync(`${root}/etc/passwd`, 'utf8')).not.toContain('canary');
      expect(fs.existsSync(`${root}/null`)).toBe(false);
    });

    test.each([
      ['leads out of the image', async () => [[await tarOf({ name: `${'../'.repeat(20)}${canaries}/new` })]]],
      ['no file of the image', async () => [[await tarOf(link('a', `${canaries}/passwd`, 'link'))]]],
      ['Layer 1 is damaged', async () => [[base], { store: () => gzipSync('other') }]],
      ['Layer 1 cannot be read', async () => [[base], { store: (tar) => gzipSync(tar).subarray(0, 999) }]],
      ['more than 0.01 GB', async () => [[await tarOf({ name: 'zeros', text: Buffer.alloc(2e7) })]]],
      ['no /bin/sh', async () => [[await tarOf({ name: 'app' })]]],
      ['linux/mips', async () => [[base], { architecture: 'mips' }]],
    ])('refuses an image whole: %s', async (reason, make) => {
      await registry.push('bad', ...(await make()));
      const { rootfs, systems } = machineIn(folder);
      await expect(rootfs(...from('bad'), '--max-gb', '0.01')).rejects.toThrow(reason);
      expect(fs.readdirSync(systems)).toEqual(['.lock']);
      untouched();
    });

    test('trades a saved login for a token, at a stand-in that redirects to the registry', async () => {
      const front = createServer(({ url, headers }, response) => {
        const challenge = { 'www-authenticate': `Bearer realm="http://${headers.host}/token",service="s"` };
        if (url.startsWith('/token') && headers.authorization === `Basic ${btoa('a:b')}`)
          response.end('{"token":"t"}');
        else if (headers.authorization === 'Bearer t')
          response.writeHead(307, { location: `http://${registry.host}${url}` }).end();
        else response.writeHead(401, challenge).end();
      });
      await once(front.listen(0, '127.0.0.1'), 'listening');
      onTestFinished(() => void front.close());
      const host = `127.0.0.1:${front.address().port}`;
      const { rootfs, home } = machineIn(folder, { asUser: true });
      const pull = () => rootfs('--from', `${host}/test:own`, '--name', 'private');
      await expect(pull()).rejects.toThrow(`docker login ${host}`);
      fs.mkdirSync(`${home}/.docker`);
      fs.writeFileSync(
        `${home}/.docker/config.json`,
        JSON.stringify({ auths: { [host]: { auth: btoa('a:b') } } }),
      );
      expect(await pull()).toContain('is ready');
    });

    test("run by root with another user's data folder, it works for that user, or says what is missing", async () => {
      const { rootfs, home } = machineIn(folder);
      await rootfs('--data-dir', home, ...from('own'));
      expect(fs.statSync(`${home}/.cache/cuttle/systems/own/system.json`).uid).toBe(NOBODY);
      await expect(rootfs('--data-dir', `${home}/none`)).rejects.toThrow('Start the server once');
      const lacking = machineIn(folder, { hasIds: false });
      await expect(lacking.rootfs('--data-dir', lacking.home)).rejects.toThrow(
        /usermod --add-subuids .* nobody/,
      );
    });

    test('a user with no account is told so', async () => {
      const { rootfs } = machineIn(folder, { asUser: true, uid: 54321 });
      await expect(rootfs(...from('own'))).rejects.toThrow('User 54321 has no account here');
    });
  },
);

test("the standard system takes the release's own mirrors, without their passwords", () => {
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
