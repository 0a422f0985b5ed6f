// `cuttle rootfs`: builds, pulls, copies, lists and removes the systems that bubblewrap sandboxes run on.

import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Image, Scratch } from '../hands/sandbox/systems/image.js';
import { loadImage, saveImage } from '../hands/sandbox/systems/image-archive.js';
import { parseReference, pullImage } from '../hands/sandbox/systems/registry.js';
import { bootstrapStandard } from '../hands/sandbox/systems/standard.js';
import { isInUse, SystemWriter } from '../hands/sandbox/systems/system-writer.js';
import { type System, Systems } from '../hands/sandbox/systems/systems.js';
import { messageOf } from '../wire/errors.js';
import { HOST_SYSTEM, STANDARD_SYSTEM, SYSTEM_ID, systemName } from '../wire/systems.js';
import { EXIT, Failure } from './exit.js';
import { settingsFromFlags } from './settings.js';

interface Options {
  dataDir?: string;
  cacheDir?: string;
  from?: string;
  name?: string;
  maxGb: string;
  list?: boolean;
  save?: string;
  remove?: string;
  force?: boolean;
  /** What `npm start` has had deploy/sandbox/bootstrap.mjs make, while npm installed. */
  bootstrapped?: string;
}

/** Of root's variables, those that a build for another user keeps. */
const PASSED_ON =
  /^(PATH|CUTTLE_(CACHE|DATA)_DIR|PIP_(INDEX_URL|CERT)|NODE_EXTRA_CA_CERTS|(https?|no)_proxy)$/i;

export async function rootfs(file: string | undefined, options: Options): Promise<void> {
  checkUsage(file, options);
  const { dataDir, cacheDir } = settingsFromFlags({ dataDir: options.dataDir, cacheDir: options.cacheDir });
  if (process.getuid?.() === 0) {
    if (options.dataDir && !existsSync(dataDir))
      throw new Error(
        `${dataDir} does not exist. Start the server once, and name its data folder with --data-dir.`,
      );
    const owner = statSync(dataDir, { throwIfNoEntry: false })?.uid;
    if (owner) return runAgainAs(owner, dataDir);
  }

  process.umask(0o022);
  const systems = new Systems(cacheDir);
  if (options.list) return list(systems);
  const writer = new SystemWriter(systems, Number(options.maxGb), console.error);
  const said = await writer.alone(async (scratch) => {
    if (options.save && file) return save(find(systems, options.save), file, scratch);
    if (options.remove) return remove(writer, find(systems, options.remove), options.force);
    const { id, isNew } = await (options.from
      ? addImage(writer, options.from, options.name, scratch)
      : addStandard(writer, options.bootstrapped, scratch));
    const state = isNew ? `${id} is ready in` : `${id} is already in`;
    return `${state} ${systems.folder}. New sessions on ${systemName(id)} get it, with no restart.`;
  });
  console.log(said);
}

function checkUsage(file: string | undefined, { from, name, maxGb, save, remove, force }: Options): void {
  const refuse = (message: string): never => {
    throw new Failure(message, EXIT.usage);
  };
  if (process.platform !== 'linux')
    refuse('Systems are for bubblewrap, which needs Linux. Here, sandboxes run in Docker.');
  if ([from, save, remove].includes(''))
    refuse('--from, --save and --remove each need a value that is not empty.');
  if (save && !file) refuse('--save needs a file too: cuttle rootfs --save standard standard.tar');
  if (file && !save) refuse(`To make a system from ${file}, put --from before it.`);
  if (force && !remove) refuse('--force goes with --remove.');
  if (!(Number(maxGb) > 0)) refuse('--max-gb must be a number above 0.');
  if (name !== undefined && !from) refuse('--name goes with --from.');
  if (name !== undefined && (!SYSTEM_ID.test(name) || name.includes('@') || name === HOST_SYSTEM))
    refuse(
      `--name must be up to 63 small letters, digits, dots, hyphens and underscores, and not "${HOST_SYSTEM}".`,
    );
  if (from && !name && !isFile(from))
    refuse(`Give the system a name: cuttle rootfs --from ${from} --name NAME`);
}

/** A mistyped path must not be sent to a registry. */
function isFile(source: string): boolean {
  return (
    /^[./]|\.(tar|tgz|gz|zst)$/.test(source) || statSync(source, { throwIfNoEntry: false })?.isFile() === true
  );
}

/** A system is of use only in the cache, and with the ids, of the user who runs the server. */
function runAgainAs(uid: number, dataDir: string): void {
  const account = spawnSync('getent', ['passwd', String(uid)], { encoding: 'utf8' }).stdout ?? '';
  const [user, , , gid, , home] = account.split(':');
  if (!user)
    throw new Error(`${dataDir} belongs to user ${uid}, who has no account here, and so no subordinate ids.`);
  console.error(`${dataDir} belongs to ${user}, so this runs as ${user}.`);
  const passed = Object.entries(process.env).filter(([name]) => PASSED_ON.test(name));
  const command = [`--reuid=${uid}`, `--regid=${gid}`, '--init-groups', ...process.argv];
  // In a session of its own, it cannot type into root's terminal. It ends when this does.
  const { status } = spawnSync('setsid', ['--wait', 'setpriv', '--pdeathsig=TERM', ...command], {
    stdio: ['ignore', 'inherit', 'inherit'],
    env: { ...Object.fromEntries(passed), HOME: home },
  });
  process.exitCode = status ?? EXIT.failed;
}

async function addStandard(writer: SystemWriter, bootstrapped: string | undefined, scratch: Scratch) {
  if (!bootstrapped) console.error('Building the standard system. This takes a few minutes.');
  return writer.add(STANDARD_SYSTEM, {
    env: {},
    layers: [bootstrapped ?? (await bootstrapStandard(scratch))],
  });
}

async function addImage(writer: SystemWriter, source: string, name: string | undefined, scratch: Scratch) {
  try {
    const image: Image = await (isFile(source)
      ? loadImage(resolve(source), scratch)
      : pullImage(parseReference(source), scratch, console.error));
    const wanted = name ?? (image.savedId && systemName(image.savedId));
    if (!wanted) throw new Error('It needs a name. Give it one with --name.');
    return await writer.add(wanted, image);
  } catch (error) {
    throw new Error(`No system was made from ${source}. ${messageOf(error)}`);
  }
}

function find(systems: Systems, wanted: string): System {
  const system = systems.find(wanted);
  if (system) return system;
  throw new Failure(`${systems.folder} has no ${wanted}. See cuttle rootfs --list.`, EXIT.notFound);
}

function list(systems: Systems): void {
  const builds = systems.builds();
  if (builds.length === 0) console.error(`${systems.folder} has no systems. Build one with: cuttle rootfs`);
  const width = Math.max(...builds.map(({ id }) => id.length));
  for (const { id, root, release } of builds) {
    const state = systems.find(systemName(id))?.id === id ? 'current' : 'older  ';
    const day = statSync(dirname(root)).mtime.toISOString().slice(0, 10);
    console.log([id.padEnd(width), state, day, release].join('  '));
  }
}

async function save(system: System, file: string, scratch: Scratch): Promise<string> {
  await saveImage(system, resolve(file), scratch);
  return `Saved ${system.id}. Load it elsewhere with: cuttle rootfs --from ${file}`;
}

async function remove(writer: SystemWriter, system: System, force = false): Promise<string> {
  if (!force && isInUse(system))
    throw new Error(
      `A sandbox is running on ${system.id}, and would lose its programs. Try again when it has ended, or add --force.`,
    );
  await writer.remove(system);
  return `Removed ${system.id}. A session that began on it gets the current build of that name, or no sandbox if there is none.`;
}
