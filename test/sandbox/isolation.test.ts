import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { downloadFrom, outputsOf } from '../support/files.js';
import { onHost } from '../support/sandboxes.js';
import { API_KEY, IN_CONTAINERS, isRoot, MODEL_KEY, ON_HOST, ROOT, USERS } from '../support/server.js';

const skipRoot = !isRoot && !process.env.CI;
if (skipRoot) console.warn('The tests are not run as root, so those of a server that is root are skipped.');

describe.each(
  [
    { who: 'root', ordinaryUser: false, skip: skipRoot },
    { who: 'an ordinary user', ordinaryUser: true, skip: false },
  ]
    .filter(({ ordinaryUser }) => USERS.includes(ordinaryUser))
    .flatMap((user) =>
      (IN_CONTAINERS ? ['its image'] : ['standard', 'host']).map((system) => ({ ...user, system })),
    ),
)(
  'a sandbox on $system, of a server run by $who',
  { concurrent: false },
  ({ ordinaryUser, system, skip }) => {
    const [onHostsPrograms, hasMachine] = [system === 'host', system === 'standard'];
    const canary = `canary-${randomUUID()}`;
    const cuttle = useDeployment({
      ordinaryUser,
      env: { A_SECRET: canary, ...(onHostsPrograms && ON_HOST) },
      wrapper: ['bash', '-c', `exec 77< ${ROOT}/package.json; exec "$@"`, 'bash'],
    });
    const check = test.skipIf(skip);

    check('the server has the user that this suite is about', () => {
      expect(statSync(cuttle.server.dataDir).uid === 0).toBe(!ordinaryUser);
    });

    check("sees none of the host's files, by shell, by file tool or by link", async () => {
      const planted = [join(cuttle.server.folder, 'canary'), join(cuttle.server.dataDir, 'canary')];
      for (const path of planted) writeFileSync(path, canary, { mode: 0o644 });
      const { bash, call } = await cuttle.workbench();
      for (const path of [...planted, `${ROOT}/package.json`, ...(onHostsPrograms ? ['/etc/shadow'] : [])]) {
        expect((await bash(`cat ${path} /proc/1/root${path}`)).text).toMatch(
          /^(cat: .*(No such file|Permission denied).*\n){2}/,
        );
        await bash(`ln -sf ${path} link`);
        expect((await call('read', { file_path: path })).isError).toBe(true);
        expect((await call('read', { file_path: 'link' })).isError).toBe(true);
      }
      expect((await bash('echo /home/* /mnt/*')).text).toBe(
        `/home/agent ${IN_CONTAINERS ? '' : '/mnt/memory '}/mnt/session`,
      );
      if (onHostsPrograms)
        expect((await bash("printf ' %s' /etc/*")).text).toMatch(
          /^( \/etc\/(alternatives|chromium\.d|debian_version|fonts|group|hosts|java\S*|ld\.so\.cache|maven|mime\.types|os-release|passwd|protocols|services|ssl))+$/,
        );
    });

    check('can write only its own folders', async () => {
      const { bash } = await cuttle.workbench();
      const places =
        '/ /usr /usr/bin /etc /opt/cuttle /dev /mnt /mnt/memory /home /workspace /mnt/session/outputs ~ /tmp /dev/shm';
      expect((await bash(`for d in ${places}; do [ -w $d ] && echo $d; done`)).text.split('\n')).toEqual([
        ...(hasMachine ? ['/', '/usr', '/usr/bin', '/etc', '/mnt', '/home'] : []),
        ...(onHostsPrograms ? ['/mnt'] : []),
        '/workspace',
        '/mnt/session/outputs',
        '/home/agent',
        '/tmp',
        '/dev/shm',
      ]);
    });

    check("has none of the server's environment, in any of its processes", async () => {
      const { bash } = await cuttle.workbench();
      const { text } = await bash("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n'");
      expect(text).toContain('HOME=/home/agent');
      for (const secret of [canary, API_KEY, MODEL_KEY, 'CUTTLE_']) expect(text).not.toContain(secret);
    });

    check("sees none of the host's processes", async () => {
      const outside = spawn('sleep', ['600'], { argv0: canary, env: {} });
      onTestFinished(() => void outside.kill());
      const { bash } = await cuttle.workbench();
      const { text } = await bash('for p in /proc/[0-9]*; do read -r name < $p/comm; echo $name; done');
      expect(text.split('\n').sort()).toEqual([
        'bash',
        ...(hasMachine ? ['bwrap'] : []),
        ...(IN_CONTAINERS ? ['cuttle-relay'] : []),
        'cuttle-runner',
        'sh',
      ]);
    });

    check('can gain no privilege, and has none outside a system of its own', async () => {
      const { bash } = await cuttle.workbench();
      const capabilities = hasMachine ? '00000000800400fb' : '0000000000000000';
      expect(
        (await bash("whoami; grep -E '^(CapEff|CapPrm|NoNewPrivs)' /proc/self/status | cut -f2")).text,
      ).toBe(`agent\n${capabilities}\n${capabilities}\n1`);
      // In a container, that is up to the engine's filter of system calls.
      if (!IN_CONTAINERS) expect((await bash('unshare --user true')).text).toMatch(/unshare failed/);
    });

    check('holds no descriptor that the server was started with', async () => {
      expect(existsSync(`/proc/${cuttle.server.process.pid}/fd/77`)).toBe(true);
      const { bash } = await cuttle.workbench();
      expect((await bash('ls /proc/self/fd | xargs')).text).toBe('0 1 2 3');
      expect((await bash('ls -l /proc/[0-9]*/fd')).text).not.toContain('package.json');
    });

    check("makes no file of root's on the host", async () => {
      const { bash } = await cuttle.workbench();
      const name = randomUUID();
      await bash(`${hasMachine ? 'sudo ' : ''}touch ${name}; chmod 4755 ${name}`);
      const ids = await cuttle.server.usedSandboxes();
      const sandboxes = await Promise.all(ids.map((id) => onHost(cuttle.server, id)));
      const [path] = sandboxes.map(({ workspace }) => join(workspace, name)).filter(existsSync);
      expect(statSync(path).uid).not.toBe(0);
      expect(statSync(path).gid).not.toBe(0);
    });

    check('has its outputs listed, following no link that it planted', async () => {
      const { bash, conversation } = await cuttle.workbench();
      await bash(
        `cd /mnt/session/outputs; echo made > 成果; chmod 0 成果; ln -s ${cuttle.server.folder} out`,
      );
      const outputs = await outputsOf(cuttle, conversation.id);
      expect(Object.keys(outputs)).toEqual(['成果']);
      expect(String(await downloadFrom(cuttle, outputs.成果.id))).toBe('made\n');
      await bash(
        'cd; rm -r /mnt/session/outputs/*; echo x > x; rmdir /mnt/session/outputs && ln -s ~ /mnt/session/outputs',
      );
      expect(await outputsOf(cuttle, conversation.id)).toEqual({});
    });

    check('is erased with its session, following no link that it planted', async () => {
      const kept = join(cuttle.server.folder, 'kept');
      writeFileSync(kept, canary);
      const before = await cuttle.server.usedSandboxes();
      const { bash, conversation } = await cuttle.workbench();
      await bash(
        `ln -s ${cuttle.server.folder} out; mkdir -p locked/in; chmod 0 locked/in locked; ${hasMachine ? 'sudo chown -R root locked;' : ''} sleep 600 &`,
      );
      expect(await cuttle.server.usedSandboxes()).toHaveLength(before.length + 1);
      await cuttle.beta.sessions.delete(conversation.id);
      expect(await cuttle.server.usedSandboxes()).toEqual(before);
      expect(existsSync(kept)).toBe(true);
    });
  },
);
