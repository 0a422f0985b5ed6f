// Of a large file, only the pieces that changed are sent.

import { expect, test } from 'vitest';
import { CHUNK_BYTES, decodeRecords, encodeRecords } from '../../src/runner/records.js';
import { ownDeployment } from '../support/deployment.js';
import { replaceSandbox } from '../support/sandboxes.js';
import { trackedSandbox } from './tracked-sandbox.js';

const change = (path, mebibyte) =>
  `head -c 4096 /dev/urandom | dd of=${path} bs=4096 seek=${mebibyte * 256} conv=notrunc status=none`;

test('a runner sends the pieces that its last checkpoint lacks, also after a restore', async () => {
  const { bash, runner } = await trackedSandbox();
  const chunk = Buffer.alloc(CHUNK_BYTES, 'x');
  const file = { type: 'file', path: 'workspace/large', size: 3 * CHUNK_BYTES, mode: 0o644, mtime: 0 };
  const more = [{ type: 'more' }, chunk];
  await runner.restore('first', encodeRecords([[file, chunk], more, more, [{ type: 'end' }]]));
  const sent = (root, allowed = ['kept']) =>
    runner.scan(
      root,
      async (stream) => {
        const sizes = [];
        for await (const [{ type, path, kept }, body] of decodeRecords(stream, JSON.parse))
          if (path === file.path || type === 'more') sizes.push(kept ? 'kept' : body.length);
        return sizes;
      },
      allowed,
    );
  const whole = [CHUNK_BYTES, CHUNK_BYTES, CHUNK_BYTES, 5];

  await bash('echo line >> large');
  expect(await sent('first')).toEqual(['kept', 'kept', 'kept', 5]);
  expect(await sent('first', [])).toEqual(whole);
  expect(await sent('unknown')).toEqual(whole);
  await bash(change('large', 1));
  expect(await sent('first')).toEqual(['kept', CHUNK_BYTES, 'kept', 5]);
  await runner.ask('confirm', { root: 'second' });
  await bash(change('large', 0));
  expect(await sent('second')).toEqual([CHUNK_BYTES, 'kept', 'kept', 5]);
});

test('a file that was saved just after it was written is not sent again', async () => {
  const { bash, checkpoint } = await trackedSandbox();
  for (let round = 0; round < 10; round++) {
    await bash(`echo ${round} > small`);
    expect([await checkpoint(), await checkpoint()]).toEqual([true, false]);
  }
});

test('a scan waits for its reader, and ends if that goes away', async () => {
  const { bash, runner } = await trackedSandbox();
  await bash('head -c 20M /dev/urandom > large');
  const timesOpen = () => bash('ls -l /proc/[0-9]*/fd 2>&1 | grep -c /workspace/large; true');
  await runner.scan(null, async (stream) => {
    for await (const _ of stream) return expect(await timesOpen()).toBe('1');
  });
  await expect.poll(timesOpen).toBe('0');
});

test('large files come back whole, however they were changed', async () => {
  const cuttle = await ownDeployment();
  const { bash } = await cuttle.workbench();
  for (const commands of [
    ['mkdir d; head -c 3500000 /dev/urandom > d/a; cp d/a b; ln b twin', 'echo line >> d/a', change('b', 1)],
    [change('twin', 0), 'mv d /tmp/d', 'mv /tmp/d d', 'cp b /tmp/b; echo small > b', 'cat /tmp/b > b'],
    ['truncate -s 2200000 d/a', 'truncate -s 6M d/a', change('d/a', 4), 'sleep 600 &', change('b', 2)],
  ]) {
    for (const command of commands) await bash(command);
    const { text } = await bash('md5sum d/a b twin');
    await replaceSandbox(cuttle.server);
    expect((await bash('md5sum d/a b twin')).text).toBe(text);
  }
});
