// The command that starts a bubblewrap sandbox, with the parts that every kind has.

import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { coversFor, outermostFirst, sealed } from '../../../confinement/covers.js';
import { PRIVATE_IN_USR } from '../../../confinement/host-folders.js';
import { seccompFilter } from '../../../confinement/seccomp.js';
import { SETTINGS_DIR, WORKSPACE } from '../../../runner/protocol.js';
import { anyoneCanEnter } from './host-programs.js';
import type { Confinement } from './limiter.js';
import { type BindMount, findProgram, type Plan, sandboxOwner } from './plan.js';

export interface Launch extends Omit<Plan, 'files' | 'prefix'> {
  /** The sandbox's own on the host, which anyone may pass through. */
  folder?: string;
  /** Host files and folders to cover if they lie within what a sandbox sees. */
  hidden: string[];
  confinement?: Confinement;
  command: string[];
}

export const NODE_PREFIX = '/opt/node';
export const RUNNER_SCRIPT = '/opt/cuttle/runner.cjs';

/** The shell is process 1: it reaps orphans, and when the runner ends it ends, and the whole sandbox with it. */
export function runnerCommand({ rlimits }: Confinement): string[] {
  const runner = `${NODE_PREFIX}/bin/node ${RUNNER_SCRIPT}`;
  return ['prlimit', ...rlimits, 'nice', '/bin/sh', '-c', `${runner}; exit`];
}

/** The descriptors that bubblewrap is given, after the runner's socket. */
export const [INFO_FD, STATUS_FD, BLOCK_FD] = [4, 5, 6];
const FILTER_FD = 7;

/** Takes the seccomp filter, as escapes for printf, then the way into the sandbox's cgroups, and then the command. */
const PREPARE = [
  '/bin/bash',
  '-pc',
  [
    // If memory runs out, the kernel ends a sandbox's process before any other. Commands raise theirs to 1000.
    'echo 800 > /proc/self/oom_score_adj',
    `exec ${FILTER_FD}< <(printf "$1"); shift`,
    // Descriptors that the server was itself started with would pass through Node and bubblewrap. Ours end at the filter's.
    `cd /proc/self/fd; for fd in *; do ((fd > ${FILTER_FD})) && exec {fd}>&-; done; cd /`,
    'eval "$1"; shift',
    'exec "$@"',
  ].join('\n'),
  'bash',
] as const;

/** Their files count as memory, and cannot be killed. So when both are full, a quarter is left for a command that empties them. */
function foldersInMemory(memoryMb = Number.POSITIVE_INFINITY): string[] {
  return Object.entries({ '/tmp': memoryMb / 2, '/dev/shm': memoryMb / 4 }).flatMap(([path, megabytes]) => {
    const bytes = Math.min(megabytes, 1024) * 2 ** 20;
    return ['--perms', '1777', '--size', String(bytes), '--tmpfs', path];
  });
}

const BESIDE_USR = ['/bin', '/sbin', '/lib', '/lib32', '/lib64'];

const OWN_FOLDERS = [
  ...['--proc', '/proc', '--dev', '/dev', '--size', String(8 * 2 ** 20), '--tmpfs', SETTINGS_DIR],
  // It would list the names of the keys that the server's user has.
  ...(existsSync('/proc/keys') ? ['--ro-bind', '/dev/null', '/proc/keys'] : []),
];

export function bubblewrapCommand(launch: Launch): [string, ...string[]] {
  const { folder, mounts, hidden, confinement, options, hasManyUsers, command } = launch;
  const filter = seccompFilter(process.arch).toString('hex').replace(/../g, '\\x$&');
  const bwrap = findProgram('bwrap');
  const owner = sandboxOwner();
  const all = [...nodeMounts(), ...mounts];
  // Each mount takes most of a millisecond, so what lies in the sandbox's own folder is staged with that.
  const stageOf = (source: string): string => (dirname(source) === folder ? folder : source);
  const stages = [...new Set(all.map(({ source }) => stageOf(source)))];
  const staged = (source: string): string =>
    owner === undefined
      ? source
      : `/mnt/${stages.indexOf(stageOf(source))}${source.slice(stageOf(source).length)}`;
  const sandbox = [
    ...['--unshare-all', '--unshare-user', '--new-session', '--as-pid-1', '--hostname', 'sandbox'],
    ...['--clearenv', '--seccomp', String(FILTER_FD)],
    ...(hasManyUsers ? ['--json-status-fd', String(STATUS_FD), '--userns-block-fd', String(BLOCK_FD)] : []),
    ...hostSystem([...PRIVATE_IN_USR, homedir(), ...hidden]),
    ...options,
    ...OWN_FOLDERS,
    ...foldersInMemory(confinement?.memory_mb),
    ...(confinement?.options ?? []),
    ...all.flatMap(({ source, target, writable }) => [
      writable ? '--bind' : '--ro-bind',
      staged(source),
      target,
    ]),
    ...['--dir', WORKSPACE, '--chdir', WORKSPACE, '--remount-ro', '/dev', '--remount-ro', '/'],
    ...['--', ...command],
  ];
  const prepare = [...PREPARE, filter, confinement?.enter ?? ''] as const;
  if (owner === undefined) return [...prepare, bwrap, ...sandbox];

  // Started by root, the sandbox's user would be root to the host's files. So it is started by another
  // user, who cannot reach the data folder: root first lays out just these mounts, in a namespace of its own.
  return [
    ...prepare,
    bwrap,
    ...['--dev-bind', '/', '/', '--tmpfs', '/mnt', '--ro-bind', bwrap, '/mnt/bwrap'],
    ...stages.flatMap((source) => ['--bind', source, staged(source)]),
    ...['--', findProgram('setpriv'), `--reuid=${owner}`, `--regid=${owner}`, '--clear-groups', '/mnt/bwrap'],
    ...sandbox,
  ];
}

function hostSystem(hidden: string[]): string[] {
  const besideUsr = BESIDE_USR.filter((path) => existsSync(path));
  const covered = hidden
    .filter((path) => existsSync(path))
    .map((path) => realpathSync(path))
    .filter((path, _, all) => path.startsWith('/usr/') && !all.some((other) => path.startsWith(`${other}/`)))
    // What the sandbox's user cannot reach needs no cover, and bubblewrap could put none on it.
    .filter((path) => sandboxOwner() === undefined || anyoneCanEnter(dirname(path)));
  const covers = coversFor(covered);
  return [
    ...['--ro-bind', '/usr', '/usr'],
    ...besideUsr.flatMap((path) =>
      lstatSync(path).isSymbolicLink() ? ['--symlink', readlinkSync(path), path] : ['--ro-bind', path, path],
    ),
    ...outermostFirst(covers),
    ...sealed(covers),
  ];
}

let node: BindMount[] | undefined;

/** The server's own Node and npm. Their prefix may be a home folder, so only those files are shown. */
function nodeMounts(): BindMount[] {
  if (node) return node;
  const prefix = dirname(dirname(process.execPath));
  const libraries =
    prefix === '/usr' ? [] : librariesOf(process.execPath).filter((path) => !/^\/(usr|lib\w*)\//.test(path));
  const moved = (source: string): BindMount => ({
    source,
    target: source.startsWith(`${prefix}/`) ? join(NODE_PREFIX, relative(prefix, source)) : source,
  });
  node = [
    { source: process.execPath, target: `${NODE_PREFIX}/bin/node` },
    ...[...libraries, join(prefix, 'lib/node_modules/npm')].filter((path) => existsSync(path)).map(moved),
  ];
  return node;
}

function librariesOf(program: string): string[] {
  const listing = execFileSync(findProgram('ldd'), [program], { encoding: 'utf8', env: {} });
  return [...listing.matchAll(/=> (\/.*) \(0x/g)].map(([, path = '']) => resolve(path));
}
