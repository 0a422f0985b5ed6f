// `cuttle sessions shell`, `exec`, `cp` and `visits`, as real processes.

import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import tar from 'tar-stream';
import { describe, expect, test } from 'vitest';
import { unpackCopy } from '../../src/cli/sessions/unpack-copy.js';
import { Command, newFolder } from '../cli/command.js';
import { useCommandLine } from '../cli/command-line.js';
import { run as runInside } from './visitor.js';

const { cuttle, run } = useCommandLine();

test('exec passes stdin, both outputs and the exit code', async () => {
  const { id } = await cuttle.converse();
  const running = run('sessions', 'exec', id, '--', 'bash', '-c', 'cat; echo "$0" >&2; exit 9', '--help');
  running.child.stdin.end('from stdin');
  expect(await running).toEqual({ stdout: 'from stdin', stderr: '--help\n', code: 9 });
  const refused = await run('sessions', 'exec', id, '--hand', 'other', '--', 'true');
  expect(refused).toMatchObject({ code: 5, stderr: expect.stringContaining('No hand') });
});

test('shell passes keys as they are typed, and visits prints what it showed', async () => {
  const { id } = await cuttle.converse();
  const env = { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key };
  const shell = new Command(['sessions', 'shell', id], { env, inTerminal: true });
  await shell.type('$ ', `bash -c 'echo up $((1 + 1)); exec sleep 1000'\r`);
  await shell.type('up 2', '\x03');
  await shell.type('$ ', 'exit\r');
  expect(await shell.exited).toBe(130);
  const { stdout } = await run('sessions', 'visits', id, 'last');
  expect(stdout).toMatch(/^up 2$/m);
  expect(stdout).not.toContain('\x1b');
});

test('cp takes a folder there and back, and a file under a new name', async () => {
  const { id } = await cuttle.converse();
  const [here, bytes] = [newFolder(), randomBytes(2_500_000)];
  const deep = `sub/${'é'.repeat(100)} x`;
  fs.mkdirSync(join(here, 'data/sub'), { recursive: true });
  fs.writeFileSync(join(here, 'data', deep), bytes, { mode: 0o755 });
  fs.symlinkSync('/etc/passwd', join(here, 'data/link'));
  expect(await run('sessions', 'cp', join(here, 'data'), `${id}:moved`)).toMatchObject({ code: 0 });
  await runInside(cuttle, id, 'cd moved; echo twin > one; ln one two');
  const [folder, file, missing] = await Promise.all([
    run('sessions', 'cp', `${id}:/workspace/moved`, here),
    run('sessions', 'cp', `${id}:moved/one`, join(here, 'renamed')),
    run('sessions', 'cp', `${id}:nothing`, here),
  ]);
  expect([folder, file]).toMatchObject([{ code: 0, stderr: '' }, { code: 0 }]);
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining('has no file or folder') });
  expect(fs.readFileSync(join(here, 'moved', deep)).equals(bytes)).toBe(true);
  expect(fs.statSync(join(here, 'moved', deep)).mode & 0o100).toBe(0o100);
  expect(fs.readlinkSync(join(here, 'moved/link'))).toBe('/etc/passwd');
  for (const name of ['moved/one', 'moved/two', 'renamed'])
    expect(fs.readFileSync(join(here, name), 'utf8')).toBe('twin\n');
});

test('cp follows a link that it is asked for, and never writes a file through one that it finds', async () => {
  const { id } = await cuttle.converse();
  const here = newFolder();
  fs.writeFileSync(join(here, 'mine'), 'whole');
  fs.symlinkSync('mine', join(here, 'report'));
  await runInside(cuttle, id, 'mkdir v2; echo new > v2/a; ln -s a v2/b; ln -s v2 dist; ln -s v2/a report');
  const copies = ['dist', 'report'].map((name) => run('sessions', 'cp', `${id}:${name}`, join(here, name)));
  expect(await Promise.all(copies)).toMatchObject([{ code: 0 }, { code: 0 }]);
  const read = (name) => fs.readFileSync(join(here, name), 'utf8');
  expect(['mine', 'report', 'dist/a'].map(read)).toEqual(['whole', 'new\n', 'new\n']);
  expect(fs.readlinkSync(join(here, 'dist/b'))).toBe('a');
});

describe('a copy from a sandbox', () => {
  const folder = { name: 'out', type: 'directory' };
  const link = (name, linkname, type = 'symlink') => ({ name, linkname, type });

  async function unpack(headers) {
    const here = newFolder();
    fs.writeFileSync(join(here, 'victim'), 'whole');
    const pack = tar.pack();
    for (const header of headers) pack.entry(header, header.type ? undefined : 'changed');
    pack.finalize();
    const failure = await unpackCopy(Readable.from([await buffer(pack)]), 'out', join(here, 'out')).catch(
      (error) => error,
    );
    expect(fs.readdirSync(here).filter((name) => name !== 'out')).toEqual(['victim']);
    expect(fs.readFileSync(join(here, 'victim'), 'utf8')).toBe('whole');
    return { here, failure };
  }

  test.each([
    ['another name', [{ name: 'victim' }], 'no part of'],
    ['a way up', [folder, { name: 'out/../victim' }], 'no part of'],
    ['a way up in characters that are no bytes', [folder, { name: 'out/..\u012fvictim' }], 'no part of'],
    ['a way through a link', [folder, link('out/up', '..'), { name: 'out/up/victim' }], 'not a real folder'],
    ['a link for the whole folder', [link('out', '.')], 'a link in place of'],
    [
      'a hard link to a link',
      [folder, link('out/a', '../victim'), link('out/b', 'out/a', 'link')],
      'no part of',
    ],
  ])('is stopped at %s', async (_, headers, message) => {
    expect((await unpack(headers)).failure.message).toContain(message);
  });

  test('replaces a link without following it, and sets no special mode', async () => {
    const { here, failure } = await unpack([
      folder,
      link('out/a', '../victim'),
      { name: 'out/a', mode: 0o4755 },
    ]);
    expect(failure).toBeUndefined();
    expect(fs.lstatSync(join(here, 'out/a')).mode & 0o174700).toBe(0o100700);
  });
});
