// Real hands on the run's sandbox provider. What they are to have mounted is whatever the test says.

import { hash, randomBytes, randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pino } from 'pino';
import { pack } from 'tar-stream';
import { expect, onTestFinished, test } from 'vitest';
import { Metrics } from '../../src/base/metrics.js';
import { configFrom } from '../../src/config/config.js';
import { Checkpoints } from '../../src/hands/checkpoint/checkpoints.js';
import { insertHand } from '../../src/hands/hand-rows.js';
import { SandboxPool } from '../../src/hands/sandbox/pool.js';
import { FolderBlobs } from '../../src/store/blobs.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { INSIDE, storedBytes } from '../support/sandboxes.js';
import { TestServer } from '../support/server.js';
import { heldHand, logOn } from '../support/store.js';

const UPLOADS = '/mnt/session/uploads';
const SKILL = '/workspace/skills/greet';
const SETTINGS = { files: {}, env: {}, placeholders: async () => ({}), warnings: async () => [] };

async function rig() {
  const server = new TestServer();
  const provider = server.sandboxes();
  await provider.check();
  const { database, workspaceId, create } = await logOn(await openSqlite(join(server.folder, 'db')));
  const [sessionId, held, config] = [await create(), heldHand(), configFrom({})];
  await database.write((sql) => insertHand(sql, { id: sessionId, workspaceId }, held));
  const open = () =>
    new SandboxPool({
      database,
      provider,
      checkpoints: new Checkpoints(database, new FolderBlobs(join(server.dataDir, 'blobs')), config),
      network: { of: async () => SETTINGS },
      mounts: [async () => made.mounts],
      config: config.sandboxes,
      logger: pino({ level: 'silent' }),
      metrics: new Metrics(),
    });
  let hands = open();
  onTestFinished(async () => {
    await hands.close();
    await database.close();
    await server.destroy();
  });
  const made = {
    server,
    mounts: [],
    generation: 0,
    async bash(command: string) {
      const starting = async ({ generation }) => void Object.assign(made, { generation });
      const { signal } = new AbortController();
      const call = { id: randomUUID(), sessionId, threadId: 'main', epoch: 1, open: [], signal, starting };
      return (await hands.of(held).execute('bash', { command }, call)).text;
    },
    restartServer() {
      hands.close();
      hands = open();
    },
    endSandbox: () => hands.reap(held.id, 'the test ended it'),
  };
  return made;
}

function stored(path: string, bytes: Buffer | string, form = 'file') {
  const mount = {
    path,
    form,
    contentId: hash('sha256', bytes),
    reads: 0,
    async *read() {
      mount.reads += 1;
      yield Buffer.from(bytes);
    },
  };
  return mount;
}

async function archived(path: string, files: Record<string, string>) {
  const archive = pack();
  for (const [name, text] of Object.entries(files))
    archive.entry({ name, mode: name.endsWith('.sh') ? 0o700 : 0o600 }, text);
  archive.finalize();
  return stored(path, await buffer(archive), 'tar');
}

test('mounts cannot be changed, follow their list, outlast a server and a sandbox, and are in no checkpoint', async () => {
  const hand = await rig();
  const { bash } = hand;
  const [canary, large] = [randomUUID(), randomBytes(3_000_000)];
  const lasting = [
    stored(`${UPLOADS}/it's 名前/large`, large),
    await archived(SKILL, { 'SKILL.md': canary, 'bin/hi.sh': 'echo hi' }),
    { path: '/mnt/memory/facts', form: 'read_only' },
    stored('/mnt/memory/facts/one', canary),
    { path: '/mnt/memory/notes', form: 'writable' },
  ];
  hand.mounts = [...lasting, stored(`${UPLOADS}/a/b`, canary), stored(`${UPLOADS}/empty`, '')];
  const listing = `find ${UPLOADS} ${SKILL} /mnt/memory/facts -type f -exec sha256sum {} + | sort`;
  const before = await bash(listing);
  expect(before).toContain(`${hash('sha256', large)}  ${UPLOADS}/it's 名前/large`);
  expect(before.split('\n')).toHaveLength(6);
  expect(await bash(`${SKILL}/bin/hi.sh`)).toBe('hi');

  const attempts = `${INSIDE} {
    for file in ${UPLOADS}/a/b ${SKILL}/SKILL.md /mnt/memory/facts/one; do
      folder=$(dirname $file)
      for attempt in "chmod 777 $file" "chmod 777 $folder" "echo x >> $file" "rm -f $file" "touch $folder/new" \\
        "ln $file /workspace/link" "ln $file /mnt/session/link"; do eval $attempt && echo $attempt; done
    done
    for folder in ${UPLOADS} /mnt/session ${SKILL} /workspace/skills /workspace /mnt/memory{/facts,/notes,}; do
      node -e "fs.renameSync('$folder', '$folder-moved')" && echo moved $folder
    done
    mkdir /mnt/memory/new && echo made a store
    echo none worked
  } 2> /dev/null`;
  expect(await bash(attempts)).toBe('none worked');
  expect(await bash(listing)).toBe(before);
  const own = `cp ${SKILL}/SKILL.md /mnt/memory/notes/ && echo own | tee skills/own /mnt/memory/notes/own`;
  expect(await bash(own)).toBe('own');

  // The keeper's way in does not lead through the agent's folders.
  await bash('chmod 0 /mnt/session');
  hand.restartServer();
  hand.mounts = [...lasting, stored(`${UPLOADS}/a`, 'a file now')];
  expect(await bash(`chmod 755 /mnt/session; ls ${UPLOADS}; cat ${UPLOADS}/a`)).toBe(
    "a\nit's 名前\na file now",
  );
  expect([hand.generation, lasting[0].reads]).toEqual([1, 1]);

  hand.mounts = [...lasting.with(1, await archived(SKILL, { 'SKILL.md': 'newer' }))];
  expect(await bash(`cat ${SKILL}/*; ls ${UPLOADS}`)).toBe("newerit's 名前");

  hand.mounts = lasting;
  const latest = await bash(listing);
  await hand.endSandbox();
  expect(await bash(listing)).toBe(latest);
  expect(await bash('cat skills/own; ls /mnt/memory/notes')).toBe('own');
  expect(hand.generation).toBe(2);
  expect(storedBytes(hand.server).length).toBeLessThan(10_000);
  expect(storedBytes(hand.server).includes(canary)).toBe(false);
});

test('a sandbox that lacks a mount point is replaced, with its files, and a mount that fails stops the call', async () => {
  const hand = await rig();
  expect(await hand.bash('ls -A; mkdir -p skills/greet && echo mine | tee kept skills/greet/hidden')).toBe(
    'mine',
  );
  hand.mounts = [await archived(SKILL, { '../other/SKILL.md': '' })];
  expect(await hand.bash('touch ran')).toMatch(/did not run.*greet could not be mounted: .* is outside/);
  hand.mounts = [await archived(SKILL, { 'SKILL.md': '' })];
  expect(await hand.bash('find . -type f | sort')).toBe('./kept\n./skills/greet/SKILL.md');
});
