// Where pi is, and the Node that runs it.

import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import * as z from 'zod';
import { invalid } from '../../wire/errors.js';

const PACKAGE = '@earendil-works/pi-coding-agent';
const VERSION = '1.11.0';
const LEAST_NODE = '22.19';

export interface PiSettings {
  piDir?: string;
  piNode?: string;
}

export interface PiInstall {
  node: string;
  /** The module that is pi. */
  entry: string;
  /** All that its process must be able to read. */
  shown: string[];
}

const manifest = z.object({ version: z.string() });

/** Throws what to do, if pi cannot be run. It loads nothing of pi's. */
export function findPi({ piDir, piNode }: PiSettings): PiInstall {
  const folder = findPackage(piDir);
  const node = findNode(piNode);
  // Its dependencies are somewhere in the outermost of these.
  const modules = /^.*?\/node_modules(?=\/)/.exec(folder)?.[0] ?? folder;
  return { node, entry: join(folder, 'dist/bundle/index.js'), shown: [modules, node, ...librariesOf(node)] };
}

function findPackage(piDir: string | undefined): string {
  const places = piDir
    ? [resolve(piDir, 'node_modules')]
    : createRequire(import.meta.url).resolve.paths(PACKAGE);
  const folder = places
    ?.map((place) => join(place, PACKAGE))
    .find((path) => existsSync(join(path, 'package.json')));
  const where = piDir
    ? 'in the folder that CUTTLE_PI_DIR names'
    : 'beside Cuttle, or in a folder that you name in CUTTLE_PI_DIR';
  const advice = `Install it ${where}: npm install --save-exact ${PACKAGE}@${VERSION}`;
  if (!folder) throw needs(`a package that this server lacks. ${advice}`);
  const { version } = manifest.parse(JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')));
  if (version !== VERSION) throw needs(`version ${VERSION} of pi, and this server has ${version}. ${advice}`);
  return realpathSync(folder);
}

function findNode(piNode: string | undefined): string {
  const advice = `Set CUTTLE_PI_NODE to the path of Node ${LEAST_NODE} or later, and restart.`;
  const [version, path] = piNode ? askNode(piNode) : [process.versions.node, process.execPath];
  if (!(version && path)) throw needs(`a Node, and what CUTTLE_PI_NODE names does not run as one. ${advice}`);
  if (version.localeCompare(LEAST_NODE, 'en', { numeric: true }) < 0)
    throw needs(
      `a newer Node than ${piNode ? 'that in CUTTLE_PI_NODE' : "the server's"}, which is ${version}. ${advice}`,
    );
  return path;
}

/** Its version and its real path, since what is named may be a version manager's script. */
function askNode(command: string): string[] {
  const question = String.raw`process.versions.node + '\n' + process.execPath`;
  const env = { PATH: process.env.PATH, HOME: process.env.HOME };
  const { status, stdout } = spawnSync(command, ['-p', question], { env, encoding: 'utf8', timeout: 10_000 });
  return status === 0 ? stdout.trim().split('\n') : [];
}

/** Some builds, such as conda-forge's, keep Node itself and what it links to in a folder beside the program's. */
function librariesOf(node: string): string[] {
  const folder = resolve(node, '../../lib');
  return existsSync(folder) && readdirSync(folder).some((name) => name.startsWith('libnode.so'))
    ? [folder]
    : [];
}

function needs(what: string): Error {
  return invalid(`metadata.cuttle.harness: "pi" needs ${what}`);
}
