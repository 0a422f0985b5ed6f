// Random changes to a sandbox's own system. A fork has only what the checkpoint holds, and must show the same tree.

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { forkOf, obey, run } from '../forks/forking.js';
import { useDeployment } from '../support/deployment.js';
import { INSIDE } from '../support/sandboxes.js';

const cuttle = useDeployment();

/** The system comes with some of each list. */
const FOLDERS = ['/usr/share/base-files', '/usr/share/sample', '/etc/skel', '/etc/sample', '/var/lib/sample'];
const FILES = [
  ...['/usr/bin/tac', '/etc/issue', '/etc/skel/.profile', '/usr/share/base-files/motd'],
  ...FOLDERS.map((folder) => `${folder}/a`),
];

const SET_UP = `${INSIDE} mkdir -p /tmp/deb/{DEBIAN,usr/share/sample/deep,etc/sample,var/lib/sample}
printf '%s\\n' 'Package: sample' 'Version: 1' 'Architecture: all' 'Maintainer: none' 'Description: none' > /tmp/deb/DEBIAN/control
for folder in usr/share/sample{,/deep} etc/sample var/lib/sample; do echo packed > /tmp/deb/$folder/a; done
dpkg-deb --root-owner-group -Znone -b /tmp/deb /tmp/sample.deb && sudo dpkg -i /tmp/sample.deb
cat > /tmp/map.py <<'END'
import mmap, os, sys
descriptor = os.open(sys.argv[1], os.O_RDWR); memory = mmap.mmap(descriptor, 0); os.close(descriptor)
for line in sys.stdin: memory[:1] = bytes([33 + (memory[0] + 1) % 90]); print(flush=True)
END
mkfifo /tmp/in /tmp/out; mkdir /var/many; touch /var/many/{1..2000}
stop() { exec 7>&- 8<&-; wait; }
start() { stop; python3 -S /tmp/map.py $1 </tmp/in >/tmp/out & exec 7>/tmp/in 8</tmp/out; }
poke() { (echo >&7) && read <&8; }`;

const LOOK = `places="${FOLDERS.join(' ')} /usr/bin/tac /etc/issue /var/lib/dpkg/status /var/lib/dpkg/info/sample.*"
find $places -printf '%p %y %m %U:%G %Ts %l' ! -type d -printf ' %n %s' , -printf '\\n' 2>&1 | sort
find $places -type f -exec cksum {} + 2>&1 | sort; ls /var/many | wc -l`;

const [file, folder] = [fc.constantFrom(...FILES), fc.constantFrom(...FOLDERS)];

const change = fc
  .tuple(file, file, folder, folder)
  .chain(([one, other, here, there]) =>
    fc.constantFrom(
      'sudo dpkg --force-unsafe-io -i /tmp/sample.deb',
      'sudo dpkg -r sample',
      `echo more >> ${one}`,
      `rm ${one}`,
      `mv ${one} ${other}`,
      `ln -f ${one} ${other}`,
      `ln -sf nowhere ${one}`,
      `chown -h daemon:adm ${one}`,
      `chmod 4750 ${one}`,
      `echo | python3 -S /tmp/map.py ${one}`,
      `start ${one}; poke`,
      'poke',
      'poke; stop',
      `ln ${one} /etc/brief; echo more >> /etc/brief; rm /etc/brief`,
      `mkdir /var/brief; ln ${one} /var/brief/a; echo more >> /var/brief/a; rm -r /var/brief`,
      `rm -r ${here}`,
      `rm -r ${here}; mkdir ${here}`,
      `rm -r ${here}; mkdir ${here}; echo new > ${here}/a`,
      `mv -T ${here} ${there}`,
      `rm -r ${there}; mv -T ${here} ${there}`,
      `chown -R nobody ${here}`,
    ),
  );

test.each([1, 2])('a fork has the same system, after random changes from seed %i', async (seed) => {
  const session = await cuttle.converse(obey);
  await run(session, SET_UP);
  const watcher = async () => (await run(session, 'pgrep cuttle-watcher')).text;
  const first = await watcher();
  expect(first).toMatch(/^\d+$/);

  const rounds = fc.sample(fc.array(change, { minLength: 8, maxLength: 8 }), {
    seed,
    numRuns: 3,
    unbiased: true,
  });
  for (const commands of rounds) {
    for (const command of commands) await run(session, `${INSIDE} { ${command}; } &> /dev/null`);
    const fork = await forkOf(session);
    expect((await run(fork, LOOK)).text, commands.join('\n')).toBe((await run(session, LOOK)).text);
    if (commands === rounds[0]) expect(await watcher()).toBe(first);
  }
});
