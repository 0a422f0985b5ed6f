// The container runtime of the tests' kubelet: a pod's own command, user and mounts, in bubblewrap. It needs root.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, readlinkSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { DEFAULT_IMAGE } from '../../src/config/config.js';
import { ETC_FILES } from '../../src/hands/sandbox/bubblewrap/host-plan.js';

const env = { PATH: '/opt/node/bin:/usr/local/bin:/usr/bin:/bin' };
const NPM = join(dirname(realpathSync(process.execPath)), '../lib/node_modules/npm');

/** Every image is this machine's /usr with the tests' Node, and then these changes. */
export const IMAGES = { [DEFAULT_IMAGE]: [], gitless: ['--ro-bind', '/dev/null', '/usr/bin/git'] };

function system(folder: string) {
  const own = Object.entries(ETC_FILES).flatMap(([path, text]) => {
    const source = join(folder, path.replaceAll('/', '-'));
    writeFileSync(source, text);
    chmodSync(source, 0o644);
    return ['--ro-bind', source, path];
  });
  const folders = ['/etc/ssl', '/opt/node/bin', '/opt/node/lib/node_modules', '/mnt', '/home', '/run'];
  return [
    ...['--ro-bind', '/usr', '/usr', '--proc', '/proc', '--dev', '/dev'],
    ...['/bin', '/sbin', '/lib', '/lib64']
      .filter(existsSync)
      .flatMap((path) => ['--symlink', readlinkSync(path), path]),
    ...folders.flatMap((path) => ['--dir', path]),
    ...['/etc/alternatives', '/etc/ld.so.cache', '/etc/ssl/certs'].flatMap((path) => [
      '--ro-bind-try',
      path,
      path,
    ]),
    ...[
      '--ro-bind',
      process.execPath,
      '/opt/node/bin/node',
      '--ro-bind',
      NPM,
      '/opt/node/lib/node_modules/npm',
    ],
    ...['--symlink', '../lib/node_modules/npm/bin/npm-cli.js', '/opt/node/bin/npm'],
    ...own,
  ];
}

/** As a real runtime does, it passes on no descriptor that the tests were started with. */
function start(program: string, args: string[], stdio) {
  const script = 'cd /proc/self/fd; for fd in *; do ((fd > 3)) && exec {fd}>&-; done; cd /; exec "$@"';
  return spawn('bash', ['--norc', '-c', script, 'bash', program, ...args], { env, stdio });
}

/** `folder` holds the pod's volumes, which are root's and open to all, as an emptyDir is. */
export async function startContainer(folder: string, spec, container) {
  const mounts = container.volumeMounts.flatMap(({ name, subPath = '', mountPath, readOnly }) => {
    mkdirSync(join(folder, name), { recursive: true });
    chmodSync(join(folder, name), 0o777);
    // Left to itself, bubblewrap makes the folder above a mount for root alone.
    return [
      '--dir',
      dirname(mountPath),
      readOnly ? '--ro-bind' : '--bind',
      join(folder, name, subPath),
      mountPath,
    ];
  });
  const { runAsUser, runAsGroup } = spec.securityContext;
  const asUser = [
    'setpriv',
    `--reuid=${runAsUser}`,
    `--regid=${runAsGroup}`,
    '--clear-groups',
    '--no-new-privs',
  ];
  const command = container.command.map((word) => word.replaceAll('$$', '$'));
  const child = start(
    'bwrap',
    [
      ...['--unshare-pid', '--unshare-net', '--unshare-ipc', '--unshare-uts', '--as-pid-1', '--new-session'],
      ...['--info-fd', '3', '--hostname', spec.hostname, '--chdir', container.workingDir],
      ...[...system(folder), ...IMAGES[container.image], ...mounts],
      ...(container.securityContext.readOnlyRootFilesystem ? ['--remount-ro', '/'] : []),
      ...['--', ...asUser, ...command],
    ],
    [container.stdin ? 'pipe' : 'ignore', 'pipe', 'pipe', 'pipe'],
  );
  const running = {
    child,
    log: '',
    pid: 0,
    exited: once(child, 'close').then(([code]) => code ?? 137),
    exec(words: string[]) {
      if (child.exitCode !== null) return undefined;
      const enter = [
        `--target=${running.pid}`,
        '--mount',
        '--pid',
        '--net',
        '--ipc',
        '--uts',
        '--root',
        '--wd',
      ];
      return start('nsenter', [...enter, ...asUser, ...words], ['pipe', 'pipe', 'ignore']);
    },
    kill() {
      try {
        if (child.exitCode === null) process.kill(running.pid, 'SIGKILL');
      } catch {
        // It has just ended by itself.
      }
      return running.exited;
    },
  };
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (chunk) => {
      running.log += chunk;
    });
  running.pid = (await json(child.stdio[3]))['child-pid'];
  return running;
}
