// The files of a reaped sandbox, which the hand's next one takes with no restore.

import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { forkOf, obey, run } from '../forks/forking.js';
import { ownDeployment } from '../support/deployment.js';
import { INSIDE } from '../support/sandboxes.js';
import { USERS } from '../support/server.js';
import { newSkill } from '../support/skills.js';

/** A restore leaves out the named pipe. */
const FILL = 'mkdir many; touch many/{1..1000}; mkfifo pipe; echo first > a; ln a twin';
const HOW = '[ -p /workspace/pipe ] && echo kept || echo restored';

/** There is one place, so each session's call reaps the last one's sandbox. */
async function crowded(options = {}, sandboxes = {}) {
  const cuttle = await ownDeployment({ ...options, config: { sandboxes: { max_live: 1, ...sandboxes } } });
  const [session, other] = [await cuttle.converse(obey), await cuttle.converse(obey)];
  const folder = join(cuttle.server.dataDir, 'kept');
  const kept = () => (existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []);
  return { cuttle, session, other, kept, reap: () => run(other, 'true') };
}

describe.each(USERS)('a server run by an ordinary user: %s', (ordinaryUser) => {
  test('the next sandbox takes the files, and its checkpoints hold all that it changes', async () => {
    const { cuttle, session, kept, reap } = await crowded({ ordinaryUser });
    await run(
      session,
      `${INSIDE} ${FILL}; head -c 3M /dev/urandom > large; mkdir -p skills/own; touch skills/own/a; chmod 555 skills/own
      sudo rm /usr/bin/tac; echo first > /etc/ours; rmdir /mnt/session/outputs; ln -s /scratch /mnt/session/outputs; cd many`,
    );
    await reap();
    expect(kept()).toHaveLength(1);
    const change =
      'rm 7; cd ..; echo more | tee -a a large /etc/ours skills/own/a > /dev/null; ln a third; cksum large > sum';
    expect((await run(session, `${HOW}; pwd; ${change}`)).text).toBe('kept\n/workspace/many');
    expect(kept()).toEqual([]);

    const look = `cat twin /etc/ours skills/own/a; stat -c %h a; ls many | wc -l; cksum large | cmp - sum; command -v tac; ${HOW}`;
    const seen = 'first\nmore\nfirst\nmore\nmore\n3\n999\n';
    expect((await run(await forkOf(session), look)).text).toBe(`${seen}restored`);
    expect((await run(session, look)).text).toBe(`${seen}kept`);

    await reap();
    const before = kept().length;
    await cuttle.beta.sessions.delete(session.id);
    await expect.poll(kept).toHaveLength(before - 1);
  });
});

test('files are restored if those that were kept are from before a restart of the host, or have a link for a mount point', async () => {
  const { cuttle, session, kept, reap } = await crowded();
  const bootId = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  await run(session, FILL);
  for (const spoil of [
    (folder) =>
      writeFileSync(`${folder}/fit`, readFileSync(`${folder}/fit`, 'utf8').replace(bootId, 'earlier')),
    (folder) => {
      rmSync(`${folder}/home/.var-tmp`, { recursive: true });
      symlinkSync(cuttle.server.folder, `${folder}/home/.var-tmp`);
    },
  ]) {
    await reap();
    spoil(kept()[0]);
    expect((await run(session, `${HOW}; cat twin; mkfifo pipe`)).text).toBe('restored\nfirst');
    await expect.poll(kept).toEqual([]);
  }
});

test('what is written beside skills is kept, watched and saved', async () => {
  const { cuttle, reap } = await crowded();
  const session = await cuttle.converse(obey, { skills: [await newSkill(cuttle)] });
  await run(session, `${FILL}; touch many/{1001..2000}; echo first > skills/own`);
  await reap();
  expect((await run(session, `${HOW}; tail -1 skills/notes/SKILL.md`)).text).toBe('kept\nWrite it down.');
  expect((await run(session, 'echo more >> skills/own; pgrep -c cuttle-watcher')).text).toBe('1');
  expect((await run(await forkOf(session), 'cat skills/own')).text).toBe('first\nmore');
});

test('the oldest give way at the limit, and a sandbox in which something ran is not kept', async () => {
  const { cuttle, session, kept, reap } = await crowded({}, { kept_mb: 5, idle_seconds: 2 });
  const later = await cuttle.converse(obey);
  for (const each of [session, later]) await run(each, `${FILL}; head -c 3M /dev/urandom > large`);
  await reap();
  expect(kept()).toHaveLength(1);
  expect((await run(later, `${HOW}; sleep 600 &`)).text).toBe('kept');
  await reap();
  expect(kept()).toEqual([]);
  expect((await run(session, HOW)).text).toBe('restored');
});
