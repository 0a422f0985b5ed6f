// One piece of work, as the calls that a model would make for it under each harness. The project is a part of Cuttle's
// own source at a fixed commit, so the figures change only when a harness does.

import { execFileSync } from 'node:child_process';
import { RELEASE_COMMIT } from '../../scripts/release.mjs';
import { command, patch } from '../../test/support/codex.js';
import { bash } from '../../test/support/conversation.js';
import { ROOT } from '../../test/support/server.js';

export type Action =
  | { type: 'run'; command: string }
  | { type: 'list'; folder: string }
  | { type: 'search'; word: string }
  | { type: 'read'; path: string; lines?: [first: number, last: number] }
  | { type: 'edit'; path: string; before: string; after: string };

const FOLDERS = ['src/session', 'src/harness'];
const git = (...args: string[]) => execFileSync('git', args, { cwd: ROOT });

/** Its test prints a line for each export in a folder. */
const TEST = `grep -rnoE '^export (async )?(function|const|class) \\w+' "$1" | sort | awk '{ print "ok " NR " - " $0 }'`;

export const PROMPT = 'Unpack the uploaded project, mark its exported functions as public, and run test.sh.';

export const projectArchive = () =>
  git('archive', `--add-virtual-file=test.sh:${TEST}`, RELEASE_COMMIT, ...FOLDERS);

/** Two steps to look around, and then seven for each file that it changes. */
export function jobOf(files: number, archive: string): Action[] {
  const found = git('grep', '-m1', '-nE', '^export function \\w+\\(', RELEASE_COMMIT, '--', ...FOLDERS);
  const targets = [...found.toString().matchAll(/^\w+:(.+?):(\d+):(export function (\w+).*)$/gm)];
  return [
    { type: 'run', command: `tar xf ${archive} && ls . src/*` },
    { type: 'list', folder: 'src' },
    ...targets.slice(0, files).flatMap(([, path, line, before, word], index): Action[] => [
      { type: 'search', word },
      { type: 'read', path },
      { type: 'read', path: targets[index + files][1] },
      { type: 'edit', path, before, after: `/** @public */\n${before}` },
      { type: 'read', path, lines: [Math.max(Number(line) - 10, 1), Number(line) + 30] },
      { type: 'run', command: 'sh test.sh src' },
      { type: 'run', command: `grep -c @public ${path}` },
    ]),
  ];
}

function inCuttle(action: Action) {
  switch (action.type) {
    case 'run':
      return bash(action.command);
    case 'list':
      return { name: 'glob', input: { pattern: `${action.folder}/**/*.ts` } };
    case 'search':
      return { name: 'grep', input: { pattern: `\\b${action.word}\\b` } };
    case 'read':
      return { name: 'read', input: { file_path: action.path, view_range: action.lines } };
    case 'edit':
      return {
        name: 'edit',
        input: { file_path: action.path, old_string: action.before, new_string: action.after },
      };
  }
}

function inPi(action: Action) {
  const { type } = action;
  if (type === 'edit') {
    const edits = [{ oldText: action.before, newText: action.after }];
    return { name: 'edit', input: { path: action.path, edits } };
  }
  if (type !== 'read') return bash(asCommand(action));
  const { path, lines } = action;
  return {
    name: 'read',
    input: { path, ...(lines && { offset: lines[0], limit: lines[1] - lines[0] + 1 }) },
  };
}

function inCodex(action: Action) {
  if (action.type !== 'edit') return command(asCommand(action));
  const added = action.after.split('\n').map((line) => `+${line}`);
  return patch(`*** Update File: ${action.path}`, '@@', `-${action.before}`, ...added);
}

function asCommand(action: Exclude<Action, { type: 'edit' }>): string {
  switch (action.type) {
    case 'run':
      return action.command;
    case 'list':
      return `find ${action.folder} -name '*.ts'`;
    case 'search':
      return `grep -rnw ${action.word} src`;
    case 'read':
      return action.lines ? `sed -n ${action.lines}p ${action.path}` : `cat ${action.path}`;
  }
}

/** Claude Code's model is given Cuttle's tools. */
export const CALL_UNDER = { native: inCuttle, 'claude-code': inCuttle, pi: inPi, codex: inCodex };
