// What package.json declares, against what the built server, command line and library run.

import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ROOT } from '../support/server.js';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const scriptsIn = (folder: string) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith('.js'))
    .map((name) => `${folder}/${name}`);

const { name: self, dependencies, peerDependencies } = JSON.parse(read('package.json'));
const chunks = scriptsIn('dist/code');
const code = [...scriptsIn('dist'), ...chunks].map(read).join('\n');
const found = (pattern: RegExp) => [...code.matchAll(pattern)].map(([, match]) => match);

/** The name in an `import`, an `import()` or a `require()`, which the build may have renamed. */
const LOADED = /(?:^import (?:.* from )?|\bimport\(|require(?:\$\d+|\(\))?\()"([@\w][^"]*)"/gm;
/** An optional package whose program runs in a jail is looked up by name, and never loaded. */
const lookedUp = found(/\bPACKAGE[$\d]* = "([^"]+)"/g).filter((name) => name in peerDependencies);

test('the code loads every declared package, and no other', () => {
  const loaded = [...found(LOADED), ...lookedUp]
    .filter((name) => !isBuiltin(name))
    .map((name) => /^(@[^/]+\/)?[^/]+/.exec(name)[0])
    .filter((name) => name !== self);
  expect(new Set(loaded)).toEqual(new Set(Object.keys({ ...dependencies, ...peerDependencies })));
});

test('no package is bundled into it', () => {
  // The build heads each module's code with its path.
  const sources = found(/^\/\/ (\S+)$/gm);
  expect(sources).toContain('src/cli/main.ts');
  expect(sources.filter((path) => path.includes('node_modules'))).toEqual([]);
});

test('Node finds all that it imports, even in the parts that few servers load', async () => {
  // Some parts share code with cli.js, which runs the command line as it is loaded.
  const imports = chunks.map((path) => `import './${path}';`).join('\n');
  const args = ['--input-type=module', '--eval', imports, '--', '--help'];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: ROOT, env: {} });
  expect(stdout).toContain('Usage: cuttle');
});

test('what is bundled for sandboxes, and the price data, come with their licences', () => {
  const notices = read('dist/THIRD-PARTY-NOTICES.txt');
  expect(notices).toMatch(/^picomatch .*\n\n[\s\S]*?Copyright/m);
  expect(notices).toMatch(/^@vscode\/ripgrep-universal .*\n\n[\s\S]*?Copyright/m);
  const noticeOf = (name) => notices.split('\n\n--------\n\n').find((each) => each.startsWith(`${name} (`));
  expect(noticeOf('ripgrep')).toContain('Permission is hereby granted');
  for (const name of ['PCRE2', 'jemalloc'])
    expect(noticeOf(name)).toContain('Redistribution and use in source and binary forms');
  // A program names the source files of its crates, so one that a newer ripgrep adds shows here.
  const crates = read('dist/ripgrep/x64').matchAll(/(?:crates\.io-\w+|rust\/deps)\/([\w-]+)-\d+\./g);
  const names = [...new Set([...crates].map(([, name]) => name))];
  expect(names).toContain('memchr');
  expect(noticeOf('ripgrep').split(/[\s,]+/)).toEqual(expect.arrayContaining(['musl', ...names]));
  expect(notices).toMatch(/^@pydantic\/genai-prices .*\n\n[\s\S]*?Copyright/m);
});
