// The work of one session, as the replies that a model would give. The project is Cuttle's own source at a fixed commit.
//
// It goes in rounds of 20 steps. Each looks around, renames a function and keeps the old name, writes a test of that,
// runs it, and commits. Every other round also takes a screenshot, and looks at it.

import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { RELEASE_COMMIT } from '../../scripts/release.mjs';
import { bash } from '../../test/support/conversation.js';
import { pngChunk } from '../../test/support/media.js';
import { ROOT } from '../../test/support/server.js';
import type { Project } from '../support/project.js';

export const STEPS_A_ROUND = 20;
export const TOKENS_A_ROUND = 15_000;
export const PROMPT = 'Give the functions of src/wire their new names. Test and commit each change.';

const ESBUILD = `@esbuild/linux-${process.arch}`;
const GIT = 'git -c user.name=Bench -c user.email=bench@example.com';
/** The bytes of source that a round reads in whole files. With all else, that comes to `TOKENS_A_ROUND`. */
const READ_A_ROUND = 38_000;
/** A PNG's signature and header. */
const PNG_HEAD_BYTES = 33;

export interface Call {
  name: string;
  input: Record<string, unknown>;
}

export interface Reply {
  /** In the pieces that are streamed. */
  text: string[];
  calls: [Call];
}

interface Source {
  path: string;
  size: number;
}

const git = (...args: string[]) => execFileSync('git', args, { cwd: ROOT, maxBuffer: 2 ** 26 });

export const CONTENTS = {
  packages: [
    ESBUILD,
    'commander',
    'croner',
    'kysely',
    'lru-cache',
    'mime',
    'tldts',
    'tldts-core',
    'yaml',
    'zod',
  ],
  addSources(folder: string): void {
    execFileSync('tar', ['-x', '-C', folder], { input: git('archive', RELEASE_COMMIT, 'src') });
    writeFileSync(join(folder, '.gitignore'), 'node_modules\nscreenshots\n');
  },
  pages: { '/screenshot.png': screenshot },
};

/** The console, as Chromium drew it. A comment makes each copy differ, so that no store can keep one for all. */
function screenshot(): Buffer {
  const png = readFileSync(join(ROOT, 'docs/images/console.png'));
  const comment = pngChunk('tEXt', Buffer.from(`Comment\0${randomUUID()}`));
  return Buffer.concat([png.subarray(0, PNG_HEAD_BYTES), comment, png.subarray(PNG_HEAD_BYTES)]);
}

export const screenshotsIn = (rounds: number): number => Math.ceil(rounds / 2);

export function jobOf(rounds: number, project: Project): Reply[] {
  const found = git('grep', '-m1', '-nE', '^export function \\w+\\(', RELEASE_COMMIT, '--', 'src/wire');
  const targets = [...found.toString().matchAll(/^\w+:(.+?):(\d+):export function (\w+)/gm)];
  if (rounds > targets.length) throw new Error(`There is work for ${targets.length * STEPS_A_ROUND} steps.`);
  const listed = git('ls-tree', '-rl', RELEASE_COMMIT, 'src').toString();
  const sources = [...listed.matchAll(/(\d+)\t(.+\.ts)$/gm)].map(([, size, path]) => ({ path, size: +size }));
  const unread = sources.filter(({ path }) => !path.startsWith('src/wire/'));

  const calls = targets.slice(0, rounds).flatMap(([, path, line, name], round) => {
    const own = sources.find((source) => source.path === path);
    const others = takeSources(unread, round % 2 ? 7 : 5, READ_A_ROUND - own.size);
    const looks = [
      ...others.map((other) => read(other.path)),
      ...(round % 2 ? [] : lookAtPage(project, round)),
    ];
    const opening =
      round === 0 ? bash(`${project.install} --loglevel=error`) : inApp('glob', { pattern: 'src/wire/*.ts' });
    return [opening, ...roundOf(path, Number(line), name, looks)];
  });
  return calls.map((call) => ({ text: commentOn(call).match(/\S+\s*/g), calls: [call] }));
}

/** Removes that many files from the list, which together have about that many bytes. */
function takeSources(unread: Source[], count: number, bytes: number): Source[] {
  if (count === 0) return [];
  const distance = ({ size }: Source): number => Math.abs(size - bytes / count);
  const nearest = unread.reduce((best, each) => (distance(each) < distance(best) ? each : best));
  unread.splice(unread.indexOf(nearest), 1);
  return [nearest, ...takeSources(unread, count - 1, bytes - nearest.size)];
}

/** All of a round but its first step. `looks` are seven steps that change no source. */
function roundOf(path: string, line: number, name: string, looks: Call[]): Call[] {
  const [renamed, test] = [`${name}Checked`, `test/${name}.test.ts`];
  const edit = (old_string: string, new_string: string): Call => ({
    name: 'edit',
    input: { file_path: `app/${path}`, old_string, new_string },
  });
  const declared = `export function ${renamed}(`;
  return [
    inApp('grep', { pattern: `function ${name}\\b`, context: 8 }),
    read(path),
    ...looks.slice(0, 3),
    inApp('grep', { pattern: `/${basename(path, '.ts')}\\.js'`, files_only: true, limit: 20 }),
    ...looks.slice(3, 5),
    edit(`export function ${name}(`, declared),
    edit(declared, `/** @deprecated */\nexport const ${name} = ${renamed};\n\n${declared}`),
    read(path, [Math.max(line - 10, 1), line + 30]),
    { name: 'write', input: { file_path: `app/${test}`, content: testOf(path, name, renamed) } },
    bash(`node_modules/${ESBUILD}/bin/esbuild ${test} --bundle --platform=node --packages=external | node -`),
    ...looks.slice(5),
    bash('git status'),
    bash(`git diff -- ${dirname(path)}`),
    bash(`git add -A && git diff --cached --stat`),
    bash(`${GIT} commit -qm 'Rename ${name}' && git show --stat --format='tree %T'`),
  ];
}

function lookAtPage({ origin }: Project, round: number): Call[] {
  const path = `screenshots/${round}.png`;
  return [bash(`curl -fsS --create-dirs -o ${path} ${origin}/screenshot.png`), read(path)];
}

function read(path: string, view_range?: [first: number, last: number]): Call {
  return { name: 'read', input: { file_path: `app/${path}`, view_range } };
}

function inApp(name: 'glob' | 'grep', input: object): Call {
  return { name, input: { ...input, path: 'app' } };
}

function testOf(path: string, name: string, renamed: string): string {
  return `import { equal } from 'node:assert/strict';
import { test } from 'node:test';
import { ${name}, ${renamed} } from '../${path.replace(/ts$/, 'js')}';

test('${name} is still exported, as another name for ${renamed}', () => {
  equal(${name}, ${renamed});
  equal(${name}.name, '${renamed}');
});
`;
}

function commentOn({ name, input }: Call): string {
  const subject = input.file_path ?? input.pattern ?? 'the project';
  return `That is what I expected, and nothing in it changes the plan. The old name has to keep working for its callers, so I will use ${name} on ${subject} next, and check the result before I go on.`;
}
