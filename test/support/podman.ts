// A real Podman for the tests of Docker sandboxes, with storage, settings, a socket and cgroups of its own.

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { debianTarball } from '../../scripts/debian.mjs';
import { DEFAULT_IMAGE } from '../../src/config/config.js';

const run = promisify(execFile);

const settings = (folder: string) => `
[containers]
cgroups = "no-conmon"
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
exit_command_delay = 1
tmp_dir = "${folder}/tmp"
[network]
network_config_dir = "${folder}/networks"`;

const storage = (folder: string) => `
[storage]
driver = "overlay"
graphroot = "${folder}/storage"
runroot = "${folder}/run"`;

/** Debian, with the Node and npm that run the tests. Takes the tarball, Node, npm's folder and the image's name. */
const MAKE_IMAGE = `
  mkdir -p image/usr/local/lib/node_modules; tar -xf "$1" -C image
  cp "$2" image/usr/local/bin/node; cp -r "$3" image/usr/local/lib/node_modules/npm
  for name in npm npx; do ln -s ../lib/node_modules/npm/bin/$name-cli.js image/usr/local/bin/$name; done
  echo agent:x:1000:1000::/home/agent:/bin/bash >> image/etc/passwd
  tar -cf image.tar -C image .
  podman import --quiet --change 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' image.tar "$4"
  rm -r image image.tar`;

/** Each container's monitor runs Podman once more as it ends, which would mount the storage again. */
const CLEAR_AWAY = `
  podman rm --all --force --time 0
  for _ in {1..100}; do pgrep -f "$PWD/storage" >/dev/null || break; sleep 0.1; done
  umount storage/overlay`;

/** What makes the `podman` command use the engine whose socket is in this folder. */
export const podmanEnv = (folder: string) => ({
  PATH: `${process.env.PATH}:/usr/sbin:/sbin`,
  HOME: folder,
  TMPDIR: folder,
  CONTAINERS_CONF: join(folder, 'containers.conf'),
  CONTAINERS_STORAGE_CONF: join(folder, 'storage.conf'),
});

/** Vitest's global setup. It names the socket in CUTTLE_TEST_ENGINE, unless Podman cannot run here. */
export default async function startPodman() {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-podman-'));
  const [socket, cgroup] = [join(folder, 'api.sock'), basename(folder)];
  const env = podmanEnv(folder);
  writeFileSync(env.CONTAINERS_CONF, settings(folder));
  writeFileSync(env.CONTAINERS_STORAGE_CONF, storage(folder));
  const bash = (script: string, ...args: string[]) =>
    run('bash', ['-ec', script, 'bash', ...args], { env, cwd: folder });
  const erase = async () => {
    await bash(CLEAR_AWAY).catch(() => {});
    await bash('rm -rf --one-file-system "$1"', folder);
    for (const path of childCgroups(cgroup)) rmdirSync(path);
  };

  try {
    if (process.getuid?.() !== 0) throw new Error('The tests are not run as root.');
    await bash('podman info');
    const npm = join(dirname(realpathSync(process.execPath)), '../lib/node_modules/npm');
    await bash(
      MAKE_IMAGE,
      await debianTarball(),
      process.execPath,
      npm,
      `docker.io/library/${DEFAULT_IMAGE}`,
    );
    await bash(
      'podman run --rm --network none --cgroup-parent "$1" "$2" node --version',
      cgroup,
      DEFAULT_IMAGE,
    );
  } catch (error) {
    await erase();
    if (process.env.CI) throw error;
    return console.warn(`Podman cannot run here, so the tests of Docker sandboxes are skipped. ${error}`);
  }

  const service = spawn('bash', ['-c', 'exec podman system service --time=0 "unix://$0"', socket], {
    env,
    cwd: folder,
    stdio: 'ignore',
  });
  const exited = once(service, 'exit');
  while (!existsSync(socket) && service.exitCode === null) await setTimeout(20);
  process.env.CUTTLE_TEST_ENGINE = socket;
  return async () => {
    service.kill();
    await exited;
    await erase();
  };
}

/** A relative name makes a child of our own cgroup, in each hierarchy. */
function childCgroups(name: string) {
  return [...readFileSync('/proc/self/cgroup', 'utf8').matchAll(/^\d+:(?:name=)?(.*?):(.*)$/gm)]
    .flatMap(([, hierarchy, own]) =>
      [hierarchy, 'unified'].map((mount) => join('/sys/fs/cgroup', mount, own, name)),
    )
    .filter((path, index, all) => all.indexOf(path) === index && existsSync(path));
}
