// What a bubblewrap sandbox is made of. It sees nothing of the host that is not named here.

import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, relative, resolve } from 'node:path';
import { CARGO_CONFIG, HOME, RUNNER_FLAGS, SETTINGS_DIR, WORKSPACE } from '../../../runner/protocol.js';
import { adviceFor } from './advice.js';
import { CHROMIUM_FLAGS, hostHasPython, shownInEtc } from './host-programs.js';
import type { Confinement } from './limiter.js';
import { seccompFilter } from './seccomp.js';

export interface BindMount {
  source: string;
  target: string;
  writable?: boolean;
}

/** A root filesystem with changes laid over it, in place of the host's system. */
export interface Overlay {
  rootfs: string;
  changes: string;
  writable: boolean;
}

/** Nothing is mounted within these, since the way there could pass a link that a package made. */
export const OVERLAID = ['usr', 'etc', 'var'];

export interface Launch {
  mounts: BindMount[];
  overlay?: Overlay;
  /** Host folders to cover if they lie within what a sandbox sees. */
  hidden: string[];
  confinement?: Confinement;
  options: string[];
  command: string[];
}

const NODE_PREFIX = '/opt/node';
const WRAPPERS = '/opt/cuttle/bin';
export const RUNNER_SCRIPT = '/opt/cuttle/runner.cjs';

/** The shell is process 1: it reaps orphans, and when the runner ends it ends, and the whole sandbox with it. */
export function runnerCommand({ rlimits }: Confinement): string[] {
  const runner = `${NODE_PREFIX}/bin/node ${RUNNER_FLAGS} ${RUNNER_SCRIPT}`;
  return ['prlimit', ...rlimits, 'nice', '/bin/sh', '-c', `${runner}; exit`];
}

export const AGENT = { user: `agent:x:1000:1000::${HOME}:/bin/bash\n`, group: 'agent:x:1000:\n' };

/** The sandbox's own, so that programs can look up its user and `localhost`. */
export const ETC_FILES = {
  '/etc/passwd': `${AGENT.user}nobody:x:65534:65534::/:/bin/false\n`,
  '/etc/group': `${AGENT.group}nogroup:x:65534:\n`,
  '/etc/hosts': '127.0.0.1 localhost sandbox\n::1 localhost\n',
};

const NODE_PROXY = `${SETTINGS_DIR}/node-proxy.cjs`;

/** Scripts set NODE_OPTIONS without a thought for what was in it. It is bash because sh drops variables with unusual names. */
const NODE_WRAPPER = `#!/bin/bash -p
[[ $NODE_OPTIONS == *${NODE_PROXY}* || ! -e ${NODE_PROXY} ]] || export NODE_OPTIONS="--require ${NODE_PROXY} $NODE_OPTIONS"
exec ${NODE_PREFIX}/bin/node "$@"
`;
const PYTHON_WRAPPER = '#!/bin/bash -p\nexec python3 "$@"\n';

/** The files that Cuttle adds to a sandbox's system, by their paths there. */
export function addedFiles(overlay: Overlay | undefined): Record<string, string> {
  return {
    ...(!overlay && { ...ETC_FILES, ...CHROMIUM_FLAGS }),
    ...((overlay || !hostHasPython()) && { [`${WRAPPERS}/python`]: PYTHON_WRAPPER }),
    [`${WRAPPERS}/node`]: NODE_WRAPPER,
  };
}

const FILTER_FD = 5;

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

/** Unassigned by Debian, Fedora and systemd, and within what a container is given. */
const UNPRIVILEGED_ID = 65531;

/** Their files count as memory, and cannot be killed. So when both are full, a quarter is left for a command that empties them. */
function foldersInMemory(memoryMb = Number.POSITIVE_INFINITY): string[] {
  return Object.entries({ '/tmp': memoryMb / 2, '/dev/shm': memoryMb / 4 }).flatMap(([path, megabytes]) => {
    const bytes = Math.min(megabytes, 1024) * 2 ** 20;
    return ['--perms', '1777', '--size', String(bytes), '--tmpfs', path];
  });
}

/** Where programs under /usr keep settings, sources and state, any of which may hold a secret. */
const PRIVATE_IN_USR = ['/usr/etc', '/usr/src', '/usr/local/etc', '/usr/local/src', '/usr/local/var'];

const BESIDE_USR = ['/bin', '/sbin', '/lib', '/lib32', '/lib64'];

const OWN_FOLDERS = [
  ...['--proc', '/proc', '--dev', '/dev', '--size', String(8 * 2 ** 20), '--tmpfs', SETTINGS_DIR],
  // It would list the names of the keys that the server's user has.
  ...(existsSync('/proc/keys') ? ['--ro-bind', '/dev/null', '/proc/keys'] : []),
];

const ENVIRONMENT = {
  HOME,
  USER: 'agent',
  SHELL: '/bin/bash',
  PATH: `${HOME}/.local/bin:${WRAPPERS}:${NODE_PREFIX}/bin:/usr/local/bin:/usr/bin:/bin`,
  LANG: 'C.UTF-8',
  TERM: 'dumb',
  NPM_CONFIG_PREFIX: `${HOME}/.local`,
  // The system is read-only, so pip installs in the home folder.
  PIP_BREAK_SYSTEM_PACKAGES: '1',
};

/** Who owns a sandbox's processes and files on the host, if not the server's own user. */
export function sandboxOwner(): number | undefined {
  return process.getuid?.() === 0 ? UNPRIVILEGED_ID : undefined;
}

export function bubblewrapCommand({
  mounts,
  overlay,
  hidden,
  confinement,
  options,
  command,
}: Launch): [string, ...string[]] {
  const filter = seccompFilter(process.arch).toString('hex').replace(/../g, '\\x$&');
  const bwrap = findProgram('bwrap');
  const owner = sandboxOwner();
  const all = [...nodeMounts(), ...mounts];
  const sources = [...all.map(({ source }) => source), ...(overlay ? [overlay.rootfs, overlay.changes] : [])];
  const staged = (source: string): string =>
    owner === undefined ? source : `/mnt/${sources.indexOf(source)}`;
  const sandbox = [
    ...['--unshare-all', '--unshare-user', '--disable-userns', '--new-session', '--as-pid-1'],
    ...['--cap-drop', 'ALL', '--uid', '1000', '--gid', '1000', '--hostname', 'sandbox', '--clearenv'],
    ...['--seccomp', String(FILTER_FD)],
    ...Object.entries(ENVIRONMENT).flatMap((variable) => ['--setenv', ...variable]),
    ...(overlay
      ? overlaidSystem({ ...overlay, rootfs: staged(overlay.rootfs), changes: staged(overlay.changes) })
      : hostSystem([...PRIVATE_IN_USR, homedir(), ...hidden])),
    ...OWN_FOLDERS,
    ...foldersInMemory(confinement?.memory_mb),
    ...(confinement?.options ?? []),
    ...all.flatMap(({ source, target, writable }) => [
      writable ? '--bind' : '--ro-bind',
      staged(source),
      target,
    ]),
    ...['npm', 'npx'].flatMap((name) => [
      '--symlink',
      `../lib/node_modules/npm/bin/${name}-cli.js`,
      `${NODE_PREFIX}/bin/${name}`,
    ]),
    // Cargo looks in every folder above a project, and above its own home.
    ...['--symlink', `${SETTINGS_DIR}/${CARGO_CONFIG}`, '/.cargo/config.toml'],
    ...options,
    ...[
      '--dir',
      WORKSPACE,
      '--chdir',
      WORKSPACE,
      '--remount-ro',
      '/dev',
      '--remount-ro',
      '/',
      '--',
      ...command,
    ],
  ];
  const prepare = [...PREPARE, filter, confinement?.enter ?? ''] as const;
  if (owner === undefined) return [...prepare, bwrap, ...sandbox];

  // Started by root, the sandbox's user would be root to the host's files. So it is started by another
  // user, who cannot reach the data folder: root first lays out just these mounts, in a namespace of its own.
  return [
    ...prepare,
    bwrap,
    ...['--dev-bind', '/', '/', '--tmpfs', '/mnt', '--ro-bind', bwrap, '/mnt/bwrap'],
    ...sources.flatMap((source) => ['--bind', source, staged(source)]),
    ...['--', findProgram('setpriv'), `--reuid=${owner}`, `--regid=${owner}`, '--clear-groups', '/mnt/bwrap'],
    ...sandbox,
  ];
}

/** Prints the kilobytes in a sandbox's folder. In a namespace, an ordinary user too can enter what a sandbox has locked. */
export function diskUseCommand(folder: string): [string, ...string[]] {
  const du: [string, ...string[]] = [findProgram('du'), '-skx', folder];
  if (sandboxOwner() !== undefined) return du;
  return [
    findProgram('bwrap'),
    '--unshare-user',
    '--cap-add',
    'CAP_DAC_READ_SEARCH',
    '--ro-bind',
    '/',
    '/',
    ...du,
  ];
}

function overlaidSystem({ rootfs, changes, writable }: Overlay): string[] {
  return [
    ...OVERLAID.flatMap((name) => [
      ...['--overlay-src', join(rootfs, name)],
      ...(writable
        ? ['--overlay', join(changes, name), join(changes, `${name}.work`), `/${name}`]
        : ['--overlay-src', join(changes, name), '--ro-overlay', `/${name}`]),
    ]),
    ...BESIDE_USR.flatMap((path) => ['--symlink', `usr${path}`, path]),
    ...['--size', String(8 * 2 ** 20), '--tmpfs', '/run', '--dir', '/run/lock'],
  ];
}

function hostSystem(hidden: string[]): string[] {
  const besideUsr = BESIDE_USR.filter((path) => existsSync(path));
  const covered = hidden
    .filter((path) => existsSync(path))
    .map((path) => realpathSync(path))
    .filter((path, _, all) => path.startsWith('/usr/') && !all.some((other) => path.startsWith(`${other}/`)));
  return [
    ...['--ro-bind', '/usr', '/usr'],
    ...besideUsr.flatMap((path) =>
      lstatSync(path).isSymbolicLink() ? ['--symlink', readlinkSync(path), path] : ['--ro-bind', path, path],
    ),
    ...covered.flatMap((path) => ['--tmpfs', path, '--remount-ro', path]),
    ...shownInEtc().flatMap((path) => ['--ro-bind-try', path, path]),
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

function findProgram(name: string): string {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const found = folders.map((folder) => resolve(folder, name)).find((path) => existsSync(path));
  if (found === undefined) throw new Error(adviceFor(`${name} is not on the PATH`));
  return found;
}
