// Sandboxes with a system of their own. The programs that take minutes to install are in test/programs.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { forkOf, obey, run } from '../forks/forking.js';
import { reachingMirrors } from '../packages/mirrors.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { INSIDE, replaceSandbox } from '../support/sandboxes.js';
import { USERS } from '../support/server.js';
import { exportOf, imported } from '../transfer/archives.js';

const CHANGE_THE_SYSTEM = `${INSIDE} sudo bash -e <<'END'
  apt-get install -qq -y hello ssl-cert > /dev/null 2>&1
  useradd --system --uid 400 keeper
  install -d -o keeper -g ssl-cert -m 2750 /srv/kept /workspace/theirs
  echo secret | sudo -u keeper tee /srv/kept/file > /dev/null; ln /srv/kept/file /srv/kept/twin
  ln -s /etc/hosts /srv/link; chown -h keeper /srv/link
  cp /usr/bin/true /srv/special; chown keeper /srv/special; chmod 4755 /srv/special
  echo more >> /etc/bash.bashrc
  rm /usr/bin/tac; rm -r /usr/share/git-core/templates/hooks
  rm -r /usr/share/common-licenses; mkdir /usr/share/common-licenses; touch /usr/share/common-licenses/ours
  rm -r /etc/skel; ln -s /srv /etc/skel
  rm /var/lock; mkdir /var/lock
END`;

const LOOK = `hello; tail -1 /etc/bash.bashrc; cd /srv
  stat -c '%n %U %G %a %h' kept/* special link /workspace/theirs; cd /
  ls -d /usr/bin/tac /usr/share/git-core/templates/hooks 2> /dev/null; ls /usr/share/common-licenses
  stat -c %F /etc/skel /var/lock; dpkg --audit`;

const SEEN = `Hello, world!
more
kept/file keeper ssl-cert 644 2
kept/twin keeper ssl-cert 644 2
special keeper root 4755 1
link keeper root 777 1
/workspace/theirs keeper ssl-cert 2750 2
ours
symbolic link
directory`;

describe.each(USERS)('a server run by an ordinary user: %s', (ordinaryUser) => {
  test('what is installed, changed or removed outlasts the sandbox, and goes into forks and exports', async () => {
    const cuttle = await ownDeployment({ ordinaryUser, env: reachingMirrors() });
    const session = await cuttle.converse(obey);
    expect((await run(session, CHANGE_THE_SYSTEM)).text).toBe('(no output)');
    expect((await run(session, LOOK)).text).toBe(SEEN);

    await replaceSandbox(cuttle.server);
    const kept = { text: SEEN, note: expect.stringContaining('with what you installed') };
    expect(await run(session, LOOK)).toMatchObject(kept);
    const fork = await forkOf(session);
    expect(await run(fork, LOOK)).toMatchObject(kept);

    // A restored sandbox saves its own changes over those that it was given.
    await run(fork, `${INSIDE} sudo rm /usr/share/common-licenses/ours /srv/link && sudo touch /usr/bin/tac`);
    const copy = await imported(cuttle, await exportOf(cuttle, fork.id));
    const { text } = await run(copy, 'hello; ls /usr/share/common-licenses /srv; stat -c %s /usr/bin/tac');
    expect(text).toBe('Hello, world!\n/srv:\nkept\nspecial\n\n/usr/share/common-licenses:\n0');

    const other = await cuttle.converse(obey);
    expect((await run(other, 'command -v hello; echo a | tac; ls /srv')).text).toBe('a');
  });

  describe('root', () => {
    const cuttle = useDeployment({ ordinaryUser });

    test('reaches neither the runner nor the host', async () => {
      const canary = join(cuttle.server.folder, 'canary');
      writeFileSync(canary, 'untouched', { mode: 0o666 });
      const { bash, call } = await cuttle.workbench();
      const attempts = [
        'kill -STOP $runner',
        'cat /proc/$runner/environ',
        'head -c1 /proc/$runner/mem',
        'ls /proc/$runner/root/ /proc/$runner/fd/',
        'ls /proc/1/root/',
        'ls /proc/$outside/root/',
        'head -c0 /proc/$outside/mem',
        'mount -t tmpfs none /srv',
        'umount /workspace',
        'unshare --user true',
        'mknod /srv/disk b 8 0',
        'echo 9 > /proc/sys/user/max_user_namespaces',
        'echo x > /proc/sys/kernel/core_pattern',
        'echo x >> /opt/cuttle/bin/sudo',
        'touch /mnt/session/uploads/new',
        `echo x > ${canary}`,
        `ls ${cuttle.server.dataDir}`,
        'ls /changes || ls /machine || ls /layers',
      ];
      const script = attempts.map((each) => `(${each}) &> /dev/null && echo '${each}'`).join('\n');
      const command = `${INSIDE} sudo runner=$(pgrep cuttle-runner) outside=$PPID bash <<'END'
        id -u; [ -d /proc/$runner/task ] || echo 'no runner'\n${script}\ntrue\nEND`;
      expect((await bash(command)).text).toBe('0');

      await bash(`${INSIDE} sudo kill -9 -1`);
      expect((await bash('echo alive')).text).toBe('alive');
      await bash(`ln -s /proc/self/environ environ; ln -s ${canary} canary; ln -s /changes changes`);
      for (const file_path of ['environ', 'canary', 'changes/upper/etc'])
        expect((await call('read', { file_path })).isError, file_path).toBe(true);
      expect(readFileSync(canary, 'utf8')).toBe('untouched');
    });

    test("cannot send the runner's notes elsewhere with a link", async () => {
      const session = await cuttle.converse(obey);
      await run(session, `${INSIDE} rm -rf ~/.cuttle && ln -s /changes/upper ~/.cuttle && cd /etc`);
      const { text } = await run(await forkOf(session), 'pwd; find / -maxdepth 1 -name "*.json"');
      expect(text).toBe('/etc');
    });

    test('can ruin the system, and the files are still saved', async () => {
      const { bash, call } = await cuttle.workbench();
      await bash(`${INSIDE} echo work > file && sudo rm /usr/bin/bash; exit`);
      expect((await bash('true')).text).toContain('/bin/bash could not be started');
      expect((await call('read', { file_path: 'file' })).text).toContain('work');
    });

    test("the system's other users can write in its temporary folders", async () => {
      const { bash } = await cuttle.workbench();
      const { text } = await bash('sudo -u nobody touch {,/var}/tmp/theirs; stat -c %U {,/var}/tmp/theirs');
      expect(text).toBe('nobody\nnobody');
    });

    test("can stop another user's daemon, as `service` does", async () => {
      const { bash } = await cuttle.workbench();
      const daemon = 'sudo start-stop-daemon --exec /usr/bin/sleep --pidfile /run/nap.pid';
      await bash(
        `${daemon} --start --background --make-pidfile --chuid nobody -- 600; until pgrep sleep; do :; done`,
      );
      const stop = `${daemon} --stop --retry 10 && while pgrep sleep >/dev/null; do :; done && echo stopped`;
      expect((await bash(stop)).text).toBe('stopped');
    });

    test('sudo takes the usual options', async () => {
      const { bash } = await cuttle.workbench();
      const { text } = await bash(`sudo -n -H id -un; sudo -Eu nobody id -un; sudo --user='#1' -g adm id -gn
        sudo A='b c' printenv A SUDO_USER HOME; sudo -i pwd; echo 'id -u' | sudo -s; sudo -v && sudo -- echo -u
        sudo -u nobody cat /etc/shadow 2>&1; sudo sudo -u agent sudo id -u; sudo -u nemo id 2>&1; sudo nosuch 2>&1
        sudo python3 -c 'import socket; socket.socket().bind(("", 80))'`);
      expect(text.split('\n')).toEqual([
        ...['root', 'nobody', 'adm', 'b c', 'agent', '/root', '/root', '0', '-u'],
        'cat: /etc/shadow: Permission denied',
        '0',
        'sudo: unknown user nemo',
        'sudo: nosuch: command not found',
      ]);
    });
  });
});
