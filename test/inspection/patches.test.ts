// Random trees go through a real sandbox. Real git judges the patches, and says what is ignored.

import { execFileSync } from 'node:child_process';
import {
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { newFolder } from '../cli/command.js';
import { obey, run } from '../forks/forking.js';
import { useDeployment } from '../support/deployment.js';
import { INSIDE } from '../support/sandboxes.js';
import { changesOf, git, patchOf } from './changes.js';

const cuttle = useDeployment();
const SEED = 20_270_102;

// Names and contents are bytes, one to a character.
const bytes = (text: string) => Buffer.from(text, 'latin1');

const name = fc.constantFrom(
  ...['a', 'b', 'c', 'a b', 'end ', 'q"\\', 'line\nbreak\t', '\xc3\xa9', '\xff\xfe', '-x', '50%41'],
);
const line = fc.constantFrom(
  ...['one\n', 'two\n', 'three\n', '\n', 'crlf\r\n', 'cr\r', '\xe9\xa0\x85\n', '-- a/x\n', '\\ No\n', 'open'],
);
const content = fc.oneof(
  fc.constantFrom('', 'same\n', '\0'),
  fc.array(line, { maxLength: 30, size: 'max' }).map((lines) => lines.join('')),
  fc.uint8Array({ maxLength: 120, size: 'max' }).map((some) => `\0${Buffer.from(some).toString('latin1')}`),
);
const leaf = fc.oneof(
  { weight: 4, arbitrary: fc.record({ content, mode: fc.constantFrom(0o644, 0o644, 0o755) }) },
  // Git cannot put a folder in the place of a link to itself, even with a patch of its own.
  { weight: 1, arbitrary: fc.record({ target: name.map((each) => `to/${each}`) }) },
);
const path = fc.array(name, { minLength: 1, maxLength: 2 }).map((names) => names.join('/'));
const tree = fc.array(fc.tuple(path, leaf), { maxLength: 8 });
const edit = fc.record({ kind: fc.nat(7), path, leaf, line, at: fc.nat(150) });

function edited([path, leaf], edit) {
  const { content = '', mode = 0o644 } = leaf;
  return [
    [],
    [[path, leaf]],
    [[edit.path, leaf]],
    [[path, edit.leaf]],
    [[path, { content, mode: mode ^ 0o111 }]],
    [[`${path}/${edit.path}`, leaf]],
    [[path.split('/')[0], leaf]],
    [[path, { mode, content: content.slice(0, edit.at) + edit.line + content.slice(edit.at + 4) }]],
  ][edit.kind];
}

/** Of two entries that cannot both exist, the first is written. */
function write(folder: string, entries) {
  mkdirSync(folder, { recursive: true });
  const written: string[] = [];
  for (const [path, { content, mode, target }] of entries) {
    if (written.some((other) => `${path}/`.startsWith(`${other}/`) || other.startsWith(`${path}/`))) continue;
    written.push(path);
    mkdirSync(bytes(join(folder, path, '..')), { recursive: true });
    if (target) symlinkSync(bytes(target), bytes(join(folder, path)));
    else writeFileSync(bytes(join(folder, path)), bytes(content), { mode });
  }
}

function read(folder: string) {
  return readdirSync(bytes(folder), 'latin1')
    .sort()
    .flatMap((name) => {
      const path = bytes(join(folder, name));
      const stats = lstatSync(path);
      if (stats.isDirectory())
        return read(join(folder, name)).map(([inner, ...rest]) => [`${name}/${inner}`, ...rest]);
      return stats.isFile()
        ? [[name, readFileSync(path, 'latin1'), stats.mode & 0o100]]
        : [[name, readlinkSync(path, 'latin1')]];
    });
}

/** Makes the workspace a copy of the folder. */
async function put(session, folder: string) {
  const archive = execFileSync('tar', ['-cz', '-C', folder, '.']).toString('base64');
  const command = `${INSIDE} rm -rf /workspace/[0-9]* && echo ${archive} | base64 -d | tar -xz -C /workspace`;
  const { id, text } = await run(session, `${command} && echo unpacked`);
  expect(text.trim()).toBe('unpacked');
  return id;
}

test('git turns the old files into the new with the patch', async () => {
  const edits = fc.array(edit, { minLength: 8, maxLength: 8 });
  const cases = fc.sample(fc.tuple(tree, edits, tree), { seed: SEED, numRuns: 60, unbiased: true });
  const [olds, news] = [newFolder(), newFolder()];
  for (const [index, [first, changes, added]] of cases.entries()) {
    write(join(olds, `${index}`), first);
    write(join(news, `${index}`), [...first.flatMap((entry, n) => edited(entry, changes[n])), ...added]);
  }
  const session = await cuttle.converse(obey);
  const [from, to] = [await put(session, olds), await put(session, news)];

  const { data } = await changesOf(session, { from, to, limit: 1000 });
  expect(new Set(data.map(({ status }) => status)).size).toBe(4);
  for (const index of cases.keys()) {
    const patch = await patchOf(session, { from, to, path: `/workspace/${index}` });
    git(join(olds, `${index}`), ['apply', '--allow-empty'], patch);
    expect(read(join(olds, `${index}`)), `${patch}`).toEqual(read(join(news, `${index}`)));
  }
  // And back, as one patch, in which files move between the cases.
  const before = newFolder();
  for (const [index, [first]] of cases.entries()) write(join(before, `${index}`), first);
  git(news, ['apply'], await patchOf(session, { from: to, to: from }));
  expect(read(news)).toEqual(read(before));
});

test('what is left out is what git ignores', async () => {
  const name = fc.constantFrom('a', 'b', 'ab', 'a.o', 'B1', '#c', '!d', 'e ');
  const part = fc.oneof(
    name,
    fc.constantFrom(
      '*',
      '**',
      '*.o',
      'a*',
      '?',
      '[a-b]',
      '[!a]*',
      '[[:upper:]]?',
      '\\#c',
      '\\!d',
      'e\\ ',
      'a ',
    ),
  );
  const rule = fc
    .tuple(
      fc.constantFrom('', '', '/', '!', '!/'),
      fc.oneof(
        part,
        fc.array(part, { minLength: 1, maxLength: 3 }).map((parts) => parts.join('/')),
      ),
      fc.constantFrom('', '', '/', '\r'),
    )
    .map((pieces) => pieces.join(''));
  const rules = fc.array(rule, { maxLength: 5 }).map((lines) => ({ content: `${lines.join('\n')}\n` }));
  const paths = fc.array(fc.array(name, { minLength: 1, maxLength: 3 }), { minLength: 12, maxLength: 12 });
  const folder = newFolder();
  const cases = fc.sample(fc.tuple(rules, rules, paths), { seed: SEED, numRuns: 100, unbiased: true });
  for (const [index, [outer, inner, files]] of cases.entries()) {
    const entries = files.map((names) => [names.join('/'), { content: '' }]);
    write(join(folder, `${index}`), [['.gitignore', outer], ['a/.gitignore', inner], ...entries]);
  }
  const session = await cuttle.converse(obey);
  await put(session, folder);

  git(folder, ['init', '-q']);
  const others = git(folder, ['ls-files', '-z', '--others', '--exclude-standard']).split('\0').slice(0, -1);
  const { data, ignored } = await changesOf(session, { limit: 1000 });
  expect(data.map(({ name }) => name).sort()).toEqual(others.sort());
  expect(ignored).toHaveLength(20);
});
