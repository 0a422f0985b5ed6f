// Acknowledged means on disk: seen in the server's system calls, and on a disk that is really full.

import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { Bubblewrap } from '../../src/hands/sandbox/bubblewrap/bubblewrap.js';
import { bash, type Conversation, forever, gate, message, ofType, text } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { CACHE_DIR, isRoot, type TestServer } from '../support/server.js';

/**
 * -D leaves the server as the process that was started, and -y names the file behind each descriptor.
 * -f follows its threads, and -b lets go of the programs that it starts.
 */
const STRACE =
  'strace -D -f -b execve -y -s 65536 -o trace -e trace=write,writev,pwrite64,fsync,fdatasync'.split(' ');

/** CI never skips: there a missing strace is a failure. */
const skipStrace = spawnSync(STRACE[0], ['-V']).error !== undefined && !process.env.CI;
if (skipStrace) console.warn('strace is not installed, so the test of syncs is skipped.');

describe.skipIf(skipStrace)('in the system calls of the server', () => {
  /** What the system calls do for an event, in order. A sync counts once it has ended, and only if it began after the write. */
  function storyOf(trace: string[], eventId: string) {
    const story = [];
    const syncing = new Set();
    for (const line of trace) {
      const [, thread, call = ''] = /^(\d+)\s+(.*)/.exec(line) ?? [];
      // The sync of a log that starts again, which the writer makes itself, is an fsync and covers no commit.
      if (/^fdatasync\(\d+<[^>]*-wal>/.test(call) && story.includes('written')) syncing.add(thread);
      if (/\)\s+= /.test(call) && syncing.delete(thread) && call.endsWith('= 0')) story.push('synced');
      if (!call.includes(eventId)) continue;
      if (/^pwrite64\(\d+<[^>]*-wal>/.test(call)) story.push('written');
      if (/^writev?\(\d+<socket:/.test(call))
        story.push(call.includes('HTTP/1.1 200') ? 'acknowledged' : 'streamed');
    }
    return story;
  }

  test('an event is written to the WAL, then synced, and only then acknowledged or streamed', async () => {
    const cuttle = await ownDeployment({ wrapper: STRACE });
    const conversation = await cuttle.converse(forever);
    const opening = await conversation.send(message('This one opens a turn.'));
    const waiting = await Promise.all(
      ['These', 'may share', 'a sync.'].map((m) => conversation.send(message(m))),
    );
    const interrupt = await conversation.send({ type: 'user.interrupt' });
    await conversation.until();
    await cuttle.server.stop();

    const calls = readFileSync(join(cuttle.server.folder, 'trace'), 'utf8').split('\n');
    for (const { id } of [...opening, ...waiting.flat(), ...interrupt]) {
      const story = storyOf(calls, id);
      const untold = story.slice(
        0,
        story.findIndex((step) => step === 'acknowledged' || step === 'streamed'),
      );
      expect(story).toContain('acknowledged');
      expect(untold.join(', ')).toMatch(/written, synced/);
    }
  });
});

describe('when the disk is full', () => {
  const DISK_BYTES = 16 * 1024 * 1024;
  const MOUNT = `mkdir "$CUTTLE_DATA_DIR" && mount -t tmpfs -o size=${DISK_BYTES} tmpfs "$CUTTLE_DATA_DIR"`;
  const ON_SMALL_DISK = [
    ...['unshare', '--mount', ...(isRoot ? [] : ['--map-current-user', '--keep-caps'])],
    ...['sh', '-c', `${MOUNT} && exec setpriv --inh-caps=-all "$@"`, 'sh'],
  ];

  /** The server's data folder, which is a disk that only its own mount namespace has. */
  function diskOf(server: TestServer) {
    const root = `/proc/${server.process.pid}/root${server.dataDir}`;
    const { blocks, bsize } = statfsSync(root);
    expect(blocks * bsize, 'the size of the disk to fill').toBe(DISK_BYTES);
    const sandboxes = join(root, 'sandboxes');
    onTestFinished(async () => {
      const provider = new Bubblewrap(sandboxes, configFrom({}).sandboxes, CACHE_DIR);
      for (const id of await provider.list()) await provider.sandbox(id).destroy();
    });
    const ballast = join(root, 'ballast');
    return {
      fill: () => expect(() => writeFileSync(ballast, Buffer.alloc(DISK_BYTES))).toThrow('ENOSPC'),
      makeRoom: () => rmSync(ballast),
      inWorkspace: (name: string) => join(sandboxes, readdirSync(sandboxes)[0] ?? '', 'workspace', name),
    };
  }

  /** Resolves once the server has tried to move a session on, and could not. */
  function stalled(server: TestServer, { id }: Conversation) {
    return expect.poll(() => server.stderr).toMatch(new RegExp(`"level":"error".*${id}.*disk is full`));
  }

  test('writes get a 5xx and leave no trace, and reads still work', async () => {
    const cuttle = await ownDeployment({ wrapper: ON_SMALL_DISK });
    const disk = diskOf(cuttle.server);
    const conversation = await cuttle.converse();
    const before = await conversation.turn('Before.');
    const session = await conversation.retrieve();

    disk.fill();
    for (const write of [
      () => conversation.send(message('Refused.')),
      () => cuttle.beta.sessions.update(session.id, { title: 'Refused' }),
      () => cuttle.beta.sessions.create({ agent: session.agent.id, environment_id: session.environment_id }),
    ]) {
      await expect(write()).rejects.toSatisfy(({ status }) => status >= 500);
    }
    expect(await conversation.history()).toEqual(before);
    expect((await cuttle.beta.sessions.list()).data).toMatchObject([{ title: null, status: 'idle' }]);

    disk.makeRoom();
    const after = await conversation.turn('After.');
    expect(ofType(after, 'user.message')).toMatchObject([message('After.')]);
    expect(await conversation.history()).toEqual([...before, ...after]);
    expect(JSON.stringify(conversation.requests().at(-1))).not.toContain('Refused.');
  });

  test("a turn that cannot log the model's answer finishes by itself once there is room", async () => {
    const cuttle = await ownDeployment({ wrapper: ON_SMALL_DISK });
    const disk = diskOf(cuttle.server);
    const answer = gate();
    const conversation = await cuttle.converse([{ text: 'Finished.', midStream: () => answer.opened }]);
    await conversation.send(message('Go.'));
    await conversation.until('span.model_request_start');

    disk.fill();
    answer.open();
    await stalled(cuttle.server, conversation);
    expect(ofType(await conversation.history(), 'agent.message')).toEqual([]);

    disk.makeRoom();
    const events = await conversation.until();
    expect(ofType(events, 'agent.message')).toMatchObject([{ content: text('Finished.') }]);
    expect(events.at(-1).stop_reason).toEqual({ type: 'end_turn' });
  });

  test("a turn that cannot log a command's result gets it once there is room, with no second run", async () => {
    const cuttle = await ownDeployment({ wrapper: ON_SMALL_DISK });
    const disk = diskOf(cuttle.server);
    const command = 'echo ran >> runs; touch held; while [ -e held ]; do sleep 0.02; done; cat runs';
    const conversation = await cuttle.converse([{ calls: [bash(command)] }]);
    await conversation.send(message('Go.'));
    await expect.poll(() => existsSync(disk.inWorkspace('held'))).toBe(true);

    disk.fill();
    rmSync(disk.inWorkspace('held'));
    await stalled(cuttle.server, conversation);

    disk.makeRoom();
    const events = await conversation.until();
    expect(ofType(events, 'agent.tool_result')).toMatchObject([{ is_error: false, content: text('ran') }]);
    expect(events.at(-1).stop_reason).toEqual({ type: 'end_turn' });
  });
});

describe('once syncs work again', () => {
  const WORDS = 'Syncs fail from here on.';

  async function failingSyncs() {
    const NODE_OPTIONS = `--import ${new URL('failing-syncs.mjs', import.meta.url)}`;
    const cuttle = await ownDeployment({ env: { NODE_OPTIONS, FAIL_SYNCS_AFTER: WORDS } });
    const readiness = async () => (await fetch(`${cuttle.url}/readyz`)).status;
    const outage = async () => {
      await expect.poll(readiness).toBe(503);
      await expect.poll(() => cuttle.server.stderr).toContain('could not be synced to disk: EIO');
      writeFileSync(join(cuttle.server.dataDir, 'mended'), '');
      await expect.poll(readiness).toBe(200);
    };
    return { cuttle, outage };
  }

  test('a stream gets the end of a turn whose sync had failed', async () => {
    const { cuttle, outage } = await failingSyncs();
    const conversation = await cuttle.converse([{ text: WORDS }]);
    await conversation.send(message('Go.'));
    await outage();
    expect(ofType(await conversation.until(), 'agent.message')).toMatchObject([{ content: text(WORDS) }]);
  });

  test('a session whose creation was refused, but reached the disk, is not left without a harness', async () => {
    const { cuttle, outage } = await failingSyncs();
    const agent = await cuttle.agent([{ text: 'Done.' }]);
    const environment = await cuttle.beta.environments.create({ name: 'test' });
    const params = { agent: agent.id, environment_id: environment.id, initial_events: [message(WORDS)] };
    await expect(cuttle.beta.sessions.create(params, { maxRetries: 0 })).rejects.toMatchObject({
      status: 500,
    });
    const sessions = async () => (await cuttle.beta.sessions.list()).data;
    expect(await sessions()).toEqual([]);
    await outage();
    await expect.poll(sessions).toMatchObject([{ status: 'idle' }]);
  });
});
