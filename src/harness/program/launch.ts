// From a command in the config file to what a jail must run and show for it.

import { execFile } from 'node:child_process';
import { createReadStream, existsSync, readFileSync, statSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import type { ProgramConfig } from '../../config/config.js';
import { SYSTEM_PATH } from '../jail/jail.js';
import { realPathOf } from '../jail/mounts.js';

export interface Launch {
  command: string[];
  shown: string[];
  /** Where its interpreter is. */
  path: string[];
}

/** Folders that the whole machine shares. Of these, only the command's own files are shown. */
const SHARED = ['/', '/etc', '/run', '/tmp', '/var', '/var/tmp', '/dev/shm'];
/** How an interpreter is asked where it is, when all that is on the PATH is a version manager's shim. */
const OWN_PATH: Record<string, string[]> = {
  python: ['-I', '-c', 'import sys; print(sys.executable)'],
  node: ['-p', 'process.execPath'],
  ruby: ['-e', 'puts RbConfig.ruby'],
};
const SHIM_MS = 20_000;

export async function findLaunch(name: string, config: ProgramConfig, bases: string[]): Promise<Launch> {
  const find = (path: string): string | undefined =>
    bases.map((base) => resolve(base, path)).find(existsSync);
  const missing = (field: string, what: string): never => {
    throw new Error(`harnesses.${name}.${field}: Cannot find ${what} on this machine. Give its whole path.`);
  };
  const findFile = (path: string): string | undefined =>
    bases.map((base) => resolve(base, path)).find(isFile);
  const findProgram = (word: string): Promise<string> =>
    behindShim((word.includes('/') ? findFile(word) : onPath(word)) ?? missing('command', word));

  const [first, ...words] = config.command;
  const program = await findProgram(first);
  const interpreter = await interpreterOf(program);
  const programs = [...(interpreter ? [await findProgram(interpreter)] : []), program];
  // The jail has another working folder.
  const rest = words.map((word) => (/[./]/.test(word) && findFile(word)) || word);
  const files = [
    ...(interpreter ? [program] : []),
    ...rest.filter((word) => isAbsolute(word) && isFile(word)),
  ];
  const shown = [
    ...programs.flatMap(installationOf),
    ...files.flatMap(folderOf),
    ...files
      .filter((file) => /\.[cm]?[jt]s$/.test(file) || /node$/.test(interpreter ?? program))
      .flatMap(packagesOf),
    ...config.folders.map((folder) => find(folder) ?? missing('folders', folder)),
  ];
  return { command: [program, ...rest], shown: [...new Set(shown)], path: programs.map(dirname) };
}

function onPath(name: string): string | undefined {
  return (process.env.PATH?.split(delimiter) ?? []).map((folder) => resolve(folder, name)).find(isFile);
}

/** A shim of pyenv, asdf or the like needs its manager and the user's settings, which a jail lacks. */
async function behindShim(program: string): Promise<string> {
  if (basename(dirname(program)) !== 'shims') return program;
  const question = OWN_PATH[basename(program).replace(/[\d.]+$/, '')];
  if (!question)
    throw new Error(
      `${program} is a version manager's shim. In the command, give the path of the program itself.`,
    );
  return (await promisify(execFile)(program, question, { timeout: SHIM_MS })).stdout.trim();
}

/** What a script's first line names. */
async function interpreterOf(program: string): Promise<string | undefined> {
  const start = await text(createReadStream(program, { end: 255 }));
  return /^#!\s*(?:\S*\/env\s+(?:-\S+\s+)*)?(\S+)/.exec(start)?.[1];
}

/** A program in a `bin` needs the libraries beside that, and one in a venv also the Python that it was made from. */
function installationOf(program: string): string[] {
  const venv = join(program, '../../pyvenv.cfg');
  const base = isFile(venv) ? /^home\s*=\s*(.+)$/m.exec(readFileSync(venv, 'utf8'))?.[1] : undefined;
  const folders = [...folderOf(program), ...(base ? [base] : [])].filter(
    (each) => !SYSTEM_PATH.includes(each),
  );
  const prefixes = folders.filter((folder) => basename(folder) === 'bin').map(dirname);
  const beside = prefixes.flatMap((prefix) =>
    ['lib', 'lib64', 'pyvenv.cfg'].map((name) => join(prefix, name)),
  );
  return [...folders, ...beside.filter(existsSync)];
}

/** And that of the file that it leads to, if it is a link. */
function folderOf(file: string): string[] {
  return [file, ...realPathOf(file)].map((each) =>
    realPathOf(dirname(each)).some((folder) => SHARED.includes(folder)) ? each : dirname(each),
  );
}

/** Node looks for these in every folder above a script. */
function packagesOf(script: string): string[] {
  const above = (path: string): string[] => (path === '/' ? [] : [dirname(path), ...above(dirname(path))]);
  return realPathOf(script)
    .flatMap(above)
    .flatMap((folder) => [join(folder, 'node_modules'), join(folder, 'package.json')])
    .filter(existsSync);
}

function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}
