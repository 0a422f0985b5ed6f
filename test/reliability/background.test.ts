// Real programs at work in the background, through checkpoints, forks and reaping. CUTTLE_TEST_ROUNDS=300 makes it long.

import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { forkOf, logOf, obey, run } from '../forks/forking.js';
import { message, ofType } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { noSandboxes, replaceSandbox, soleSandbox } from '../support/sandboxes.js';

const ROUNDS = Number(process.env.CUTTLE_TEST_ROUNDS ?? 6);

const SET_UP = `cat > db.py <<'END'
import os, sqlite3, sys, time
name, action = sys.argv[1:]
db = sqlite3.connect(name + '.db')
if action == 'make':
    db.executescript(f'pragma journal_mode={name}; create table rows (key, body); create index by_key on rows (key); create table total (count); insert into total values (0)')
def add(rows):
    db.executemany('insert into rows values (?, ?)', [(os.urandom(8), os.urandom(2000)) for _ in range(rows)])
    db.execute('update total set count = count + ?', [rows])
    db.commit()
if action == 'make': add(3000)
while action == 'write': add(1); time.sleep(0.02)
if action == 'check':
    print(*db.execute('pragma integrity_check').fetchone(), *db.execute('select count = (select count(*) from rows) from total').fetchone())
END
cat > build.sh <<'END'
out=$(mktemp -d -p . out.XXXXXX); old=$(readlink current)
echo 'int main() { return 7; }' > $out/main.c && make -s -C $out main && (cd $out; sha256sum main main.c > sums) &&
  ln -sfn $out next && mv -T next current && rm -rf "$old"
END
cat > commit.sh <<'END'
cd repo; echo $RANDOM > $((RANDOM % 20)); git add -A; git -c user.name=a -c user.email=a@b commit -qm more; git gc -q --prune=now
END
git init -q repo; bash commit.sh; bash build.sh; python3 db.py delete make; python3 db.py wal make`;

/** After a power cut, git's locks are left for a person to remove. */
const START = `find repo/.git -name '*.lock' -delete -o -name gc.pid -delete; for mode in delete wal; do python3 db.py $mode write & done
  for job in commit build; do while bash $job.sh; do sleep 0.05; done & done; sleep 0.2`;
const CHECK = `python3 db.py delete check; python3 db.py wal check; git -C repo fsck --no-dangling --no-progress && echo sound
  (cd current; sha256sum --quiet -c sums && ./main; echo $?)`;
const SOUND = 'ok 1\nok 1\nsound\n7';

test(
  'SQLite, git and a build are sound in every checkpoint: at a call, at the end of a turn, and at an eviction',
  async () => {
    const cuttle = await ownDeployment({ config: { sandboxes: { max_live: 2, idle_seconds: 0.3 } } });
    const bench = await cuttle.workbench();
    await bench.bash(SET_UP);
    await bench.bash(START);
    for (let round = 0; round < ROUNDS; round++) {
      await bench.bash('sleep 0.0$((RANDOM % 10))');
      const records = await logOf(bench.conversation, { types: 'hand.checkpoint', order: 'desc', limit: 2 });
      const agent = (await cuttle.agent(obey)).id;
      const fork = await forkOf(bench.conversation, { event_id: records[round % 2].id, agent });
      expect((await run(fork, CHECK)).text, `round ${round}`).toBe(SOUND);
      await cuttle.beta.sessions.delete(fork.id);
      if (round % 6 < 5) continue;

      // A sandbox with a call under way keeps its place, so only the bench's can be given up.
      const [holder, newcomer] = [await cuttle.converse(obey), await cuttle.converse(obey)];
      await holder.send(message('$ sleep 600'));
      await expect.poll(() => logOf(holder, { types: 'call.started' })).toHaveLength(1);
      await run(newcomer, 'true');
      await holder.send({ type: 'user.interrupt' });
      await holder.until();
      for (const { id } of [holder, newcomer]) await cuttle.beta.sessions.delete(id);
      const { text, content } = await bench.bash(CHECK);
      expect([text, content[1].text], `round ${round}`).toEqual([
        SOUND,
        expect.stringContaining('needed its place'),
      ]);
      await bench.bash(START);
    }
  },
  60_000 + ROUNDS * 10_000,
);

test('a write through a memory mapping is saved, though it changes no time', async () => {
  const cuttle = await ownDeployment();
  const { bash } = await cuttle.workbench();
  const program =
    "import mmap, sys\nfile = open('mapped', 'r+b'); memory = mmap.mmap(file.fileno(), 0)\nfor line in sys.stdin: memory[:3] = line.encode()[:3]; print(flush=True)";
  await bash(
    `echo nil > mapped; mkfifo /tmp/in /tmp/out; python3 -c "${program}" </tmp/in >/tmp/out & exec 7>/tmp/in 8</tmp/out`,
  );
  for (const word of ['one', 'two']) await bash(`echo ${word} >&7; read <&8; sleep 0.3`);
  await replaceSandbox(cuttle.server);
  expect((await bash('cat mapped')).text).toBe('two');
});

const WAITING_JOB = '(until [ -e go ]; do sleep 0.01; done; echo x > out) &';

test('a sandbox with a job outlasts the idle time, and is reaped quietly once that has ended', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { idle_seconds: 0.2 } } });
  const conversation = await cuttle.converse(obey);
  await run(conversation, WAITING_JOB);
  const sandbox = await soleSandbox(cuttle.server);
  // This one goes idle later, so by its end the first has outlasted the idle time.
  const jobless = await cuttle.converse(obey);
  await run(jobless, 'true');
  await expect.poll(() => logOf(jobless, { types: 'hand.ended' })).toHaveLength(1);
  sandbox.touch('go');
  await noSandboxes(cuttle.server);
  await expect
    .poll(() => logOf(conversation, { types: 'hand.ended' }))
    .toMatchObject([{ reason: 'it was idle' }]);
  const { id } = (await conversation.history()).at(-1);
  const { text, id: later } = await run(conversation, 'cat out');
  expect(text).toBe('x');
  expect(ofType(await conversation.history(), 'session.error')).toEqual([]);
  // The turn had ended before the job wrote, and the next message came after.
  const [, next] = ofType(await conversation.history(), 'user.message');
  for (const [event_id, files] of [
    [id, '(no output)'],
    [next.id, 'go\nout'],
    [later, 'go\nout'],
  ])
    expect((await run(await forkOf(conversation, { event_id }), 'ls')).text).toBe(files);
});

test('a job that never ends is ended at the longer limit, and the client and the model are told', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { idle_seconds: 0.2, working_seconds: 1 } } });
  const conversation = await cuttle.converse(obey);
  await run(conversation, 'sleep 600 &');
  const reason = 'because it was idle, though it was still running sleep.';
  expect((await conversation.until('session.error')).at(-1).error.message).toContain(reason);
  expect((await run(conversation, 'true')).note).toContain(reason);
});

test('an empty sandbox gives up its place before an older one that has a job', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { max_live: 2 } } });
  const [working, empty, third] = [
    await cuttle.converse(obey),
    await cuttle.converse(obey),
    await cuttle.converse(obey),
  ];
  await run(working, WAITING_JOB);
  for (const conversation of [empty, third]) await run(conversation, 'true');
  expect(await run(working, 'touch go; wait; cat out')).toMatchObject({ text: 'x', note: undefined });
  expect((await run(empty, 'true')).note).toContain('another sandbox needed its place');
});

test('what a job wrote is in the files at the end of a later turn, even one with no call', async () => {
  const cuttle = await ownDeployment();
  const conversation = await cuttle.converse(obey);
  await run(conversation, WAITING_JOB);
  const sandbox = await soleSandbox(cuttle.server);
  sandbox.touch('go');
  await sandbox.made('out');
  const idle = (await conversation.turn('Just talk.')).at(-1);
  expect((await run(await forkOf(conversation, { event_id: idle.id }), 'ls')).text).toBe('go\nout');
});

test('a sandbox that cannot be saved is kept, and keeps nobody waiting', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { max_live: 1, idle_seconds: 0.2 } } });
  const [unsaved, other] = [await cuttle.converse(obey), await cuttle.converse(obey)];
  const blobs = join(cuttle.server.dataDir, 'blobs');
  writeFileSync(blobs, 'in the way');
  await run(unsaved, 'echo precious > only');
  expect((await run(other, 'echo ran')).text).toBe('ran');
  rmSync(blobs);
  await noSandboxes(cuttle.server);
  expect((await run(unsaved, 'cat only')).text).toBe('precious');
});

test('a command does not run in a shell whose last change was never saved', async () => {
  const cuttle = await ownDeployment();
  const conversation = await cuttle.converse(obey);
  const blobs = join(cuttle.server.dataDir, 'blobs');
  writeFileSync(blobs, 'in the way');
  await run(conversation, 'mkdir build; cd build');
  await replaceSandbox(cuttle.server);
  rmSync(blobs);
  expect(await run(conversation, 'touch stray')).toMatchObject({
    text: expect.stringMatching(/^This command did not run/),
    note: expect.stringContaining('did not survive'),
  });
  expect((await run(conversation, 'pwd; ls')).text).toBe('/workspace');
});
