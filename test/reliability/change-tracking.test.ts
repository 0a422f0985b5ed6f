// Every checkpoint here is compared with a full walk, in its files and in the space that they take.

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { trackedSandbox } from './tracked-sandbox.js';

const ODD = String.raw`$'caf\xe9 \n\\012'`;

/** Enough files for the runner to watch them, and shell functions for what a shell cannot do itself. */
const SET_UP = `mkdir many d e; touch many/{1..2000}
cat > /tmp/map.py <<'END'
import mmap, os, sys
descriptor = os.open(sys.argv[1], os.O_RDWR); memory = mmap.mmap(descriptor, 0); os.close(descriptor)
for line in sys.stdin: memory[:1] = bytes([33 + (memory[0] + 1) % 90]); print(flush=True)
END
cat > /tmp/hog.py <<'END'
import ctypes, os, sys
libc = ctypes.CDLL(None); queue = libc.inotify_init()
print(sum(libc.inotify_add_watch(queue, b'/workspace/many/%d' % n, 2) < 0 for n in range(1, 201)), flush=True)
for line in sys.stdin: print(flush=True)
END
mkfifo /tmp/in /tmp/out
map() { echo | python3 -S /tmp/map.py "$1"; }
stop() { exec 7>&- 8<&-; wait; }
start() { stop; python3 -S "$@" </tmp/in >/tmp/out & exec 7>/tmp/in 8</tmp/out; }
poke() { (echo >&7) && read <&8; }
hog() { start /tmp/hog.py; read refused <&8; }
watcher() { kill -$1 $(grep -ls ^cuttle-watcher /proc/[0-9]*/comm | cut -d/ -f3); }
unseen() { watcher STOP; eval "$1"; watcher CONT; }
through() { ln $2 $1/brief && echo more >> $1/brief; rm $1/brief; }
flood() { unseen overflow; }
overflow() { perl -e 'utime undef, undef, "many/" . (1 + $_ % 2) for 0 .. $ARGV[0]' $(cat /proc/sys/fs/inotify/max_queued_events); }
fill() { for name in a b d/a e/a ~/a ${ODD}; do [ -e "$name" ] || echo first > "$name"; done; }
fill`;

async function watchedSandbox(options = {}) {
  const sandbox = await trackedSandbox(options);
  await sandbox.bash(SET_UP);
  await sandbox.settle();
  return sandbox;
}

test('changes to files are found with no walk', async () => {
  const { bash, checkpoint, settle, watcher } = await watchedSandbox();
  const first = await watcher();
  expect(first).toBeDefined();
  for (const command of [
    'echo more >> d/a; echo more >> ~/a; echo new > /mnt/session/new',
    `echo more >> ${ODD}`,
    'sed -i s/first/second/ a',
    'sed -i s/second/third/ a',
    'chmod 600 b; chmod 700 d; touch -d 2001-01-01 e/a e',
    'map a',
    'mv b d/b; ln -s d/b b',
    'rm -r e',
    'exec 5>>a; echo more >&5',
    'echo more >&5; exec 5>&-',
  ]) {
    await bash(command);
    expect(await checkpoint(), command).toBe(true);
    await settle();
    expect(await watcher(), command).toBe(first);
  }

  await bash('start /tmp/map.py d/a; poke');
  await checkpoint();
  for (const command of ['poke', 'poke; stop']) {
    await bash(command);
    expect(await checkpoint(), command).toBe(true);
  }
  expect(await watcher()).toBe(first);
});

test('folders, hard links, passing files and git leave the watcher running', async () => {
  const { bash, checkpoint, settle, watcher } = await watchedSandbox();
  const first = await watcher();
  for (const command of [
    `unseen 'mkdir -p x/y/z; echo new > x/y/z/a'`,
    'echo more >> x/y/z/a',
    `unseen 'mv x d/x; echo more >> d/x/y/z/a; mkdir d/x/w'`,
    'echo more >> d/x/y/z/a; echo new > d/x/w/a',
    `unseen 'mv d/x x; echo more >> x/y/z/a; echo new > x/y/b; mv x d/x'`,
    `unseen 'rm -r e; mkdir e; echo new > e/b'`,
    'ln a brief; echo more >> brief; rm brief',
    'ln a brief; chmod 600 brief; rm brief',
    'ln a d/x/w/brief; map d/x/w/brief; rm d/x/w/brief',
    'ln a d/x/w/brief; exec 5>>d/x/w/brief; rm -r d/x/w; echo more >&5; exec 5>&-',
    'ln a d/link',
    'echo more >> d/link',
    'rm d/link',
    `unseen 'mkdir store; ln a b store; echo more >> store/a'`,
    'mv store d/store',
    'rm -r d/store',
    'git init -q r; cd r; git config user.name a; git config user.email a@b; echo 1 > a; git add a; git commit -qm 1',
    'git checkout -qb other; mkdir s; echo 2 > s/a; git add s; git commit -qm 2; git status',
    'git checkout -q -; git status',
  ]) {
    await bash(command);
    expect(await checkpoint(), command).toBe(true);
    await settle();
    expect(await watcher(), command).toBe(first);
  }
});

test('a write through a link that came and went before its folder was watched is in the next checkpoint', async () => {
  const { bash, checkpoint, watcher, settle } = await watchedSandbox();
  const first = await watcher();
  for (const command of [
    'mkdir new; through new a',
    'mkdir gone; through gone d/a; rmdir gone',
    'mkdir -p one/deep; mv one other; through other/deep e/a',
    'mkdir ~/new; through ~/new ~/a',
    'mv d moved; through moved a',
  ]) {
    await bash(`unseen '${command}'`);
    expect(await checkpoint(), command).toBe(true);
    await settle();
    expect(await watcher(), command).toBe(first);
  }
});

test.each([true, false])(
  'what notifications do not show is found all the same (fanotify: %s)',
  async (fanotify) => {
    const { bash, checkpoint, settle, untilWatched } = await watchedSandbox({ fanotify });
    for (const commands of [
      ['ln a d/link', 'echo more >> d/link', 'rm d/link'],
      ['ln a brief; echo more >> brief; rm brief'],
      ['ln a brief; echo more >> brief; mv brief b; echo other > c; mv c b'],
      [
        ...(fanotify ? ['mkdir new'] : []),
        'mkdir -p new; ln a new/brief; echo more >> new/brief; rm new/brief',
      ],
      ['ln a new/link', 'echo more >> new/link; rm -r new'],
      ['ln a brief; exec 5>>brief; rm brief', 'echo more >&5', 'echo more >&5; exec 5>&-'],
      ['mkdir -p x/y; echo new > x/y/z', 'mv x d/x', 'echo more >> d/x/y/z'],
      ['flood; echo more >> a'],
      ['watcher KILL; echo more >> a'],
    ]) {
      await untilWatched();
      for (const command of commands) {
        await bash(command);
        expect(await checkpoint(), command).toBe(true);
        await settle();
      }
    }
  },
);

test('a checkpoint that was not confirmed is made up for', async () => {
  const { bash, checkpoint } = await watchedSandbox();
  await bash('rm b');
  await checkpoint({ isConfirmed: false });
  expect(await checkpoint()).toBe(true);
});

test('with no watches left it walks, and it watches again once there are some', async () => {
  const { bash, checkpoint, watcher, untilWatched } = await watchedSandbox();
  expect(Number(await bash('hog; mkdir new; echo $refused'))).toBeGreaterThan(0);
  await checkpoint();
  await expect.poll(watcher).toBeUndefined();
  await bash('echo new > new/a; stop');
  await untilWatched();
});

test('it does not watch files that can be linked to from outside the saved folders', async () => {
  const { bash, checkpoint, watcher } = await watchedSandbox({ sharesMount: true });
  expect(await watcher()).toBeUndefined();
  await bash('ln /tmp/all/workspace/a /tmp/all/outside; echo more >> /tmp/all/outside');
  expect(await checkpoint()).toBe(true);
});

const file = fc.constantFrom('a', 'b', 'c', 'd/a', 'd/b', 'e/a', 'e/f/a', '~/a', ODD);
const folder = fc.constantFrom('d', 'e', 'e/f', 'g');
const onFiles = (...commands) =>
  fc.tuple(fc.constantFrom(...commands), file, file).map(([command, one, other]) => command(one, other));

const change = fc.oneof(
  {
    weight: 12,
    arbitrary: onFiles(
      (one) => `echo more >> ${one}`,
      (one) => `truncate -s 3 ${one}`,
      (one) => `chmod 640 ${one}`,
      (one) => `touch -d 2001-01-01 ${one}`,
      (one) => `rm ${one}`,
      (one) => `map ${one}`,
      (one) => `start /tmp/map.py ${one}; poke`,
      (one) => `exec 5>>${one}`,
      (one) => `ln -s nowhere ${one}`,
      (one, other) => `mv ${one} ${other}`,
      (one, other) => `ln -f ${one} ${other}`,
      (one) => `ln ${one} brief; map brief; rm brief`,
      (one) => `ln ${one} brief; chmod 604 brief; rm brief`,
      (one, other) => `ln ${one} brief; echo more >> brief; mv brief ${other}`,
      (one) => `echo new > lock; ln lock ${one}; rm lock`,
    ),
  },
  { weight: 4, arbitrary: fc.constantFrom('poke', 'stop', 'echo more >&5', 'exec 5>&-', 'fill') },
  {
    weight: 6,
    arbitrary: fc
      .tuple(folder, folder)
      .chain(([one, other]) =>
        fc.constantFrom(
          `mkdir -p ${one}; echo new > ${one}/a`,
          `mv -T ${one} ${other}`,
          `rm -r ${one}`,
          `unseen 'mkdir -p ${one}/f; echo new > ${one}/f/a'`,
          `unseen 'mv -T ${one} aside && { echo more >> aside/a; mv -T aside ${one}; }'`,
          `mv -T ${one} aside && { map b; touch aside/$((++made)); mv -T aside ${one}; }`,
          `unseen 'rm -r ${one}; mkdir ${one}; touch ${one}/$((++made))'`,
          `unseen 'mkdir -p ${one}/new; through ${one}/new b; rmdir ${one}/new'`,
          `unseen 'mv -T ${one} ${other}; through ${other} a'`,
          `mkdir -p ${one}/store; ln -f b ${one}/store/b`,
        ),
      ),
  },
  { weight: 1, arbitrary: fc.constantFrom('flood', 'hog; mkdir -p g') },
);

const step = fc.record({
  changes: fc.array(change, { minLength: 1, maxLength: 3 }),
  isConfirmed: fc.nat(9).map((number) => number > 0),
});

test.each([
  [1, true],
  [2, true],
  [3, false],
])(
  'every checkpoint equals a full walk, after random changes from seed %i (fanotify: %s)',
  async (seed, fanotify) => {
    const { bash, checkpoint, watcher, settle } = await watchedSandbox({ fanotify });
    const watchers = [];
    for (const { changes, isConfirmed } of fc.sample(step, { seed, numRuns: 30, unbiased: true })) {
      const command = changes.join('; ');
      await bash(`[ "$PWD" = /workspace ] && { ${command}; }`);
      await expect(checkpoint({ isConfirmed }), command).resolves.toBeTypeOf('boolean');
      // A file that was new at one checkpoint is looked at again by the next, which could hide a miss.
      if (isConfirmed && (await bash('jobs -r')) === '(no output)') await settle();
      watchers.push(await watcher());
    }
    const withNoWalk = watchers.filter((pid, index) => pid && pid === watchers[index - 1]);
    expect(withNoWalk.length).toBeGreaterThan(0);
  },
);
