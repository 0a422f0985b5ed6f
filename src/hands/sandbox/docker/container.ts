// What a Docker sandbox is made of. Nothing of the engine's machine is mounted: all that it needs is copied in through the engine's API.

import { buffer } from 'node:stream/consumers';
import type Dockerode from 'dockerode';
import { pack } from 'tar-stream';
import { MB } from '../../../base/units.js';
import type { Config } from '../../../config/config.js';
import { SAVED_FOLDERS, SETTINGS_DIR } from '../../../runner/protocol.js';
import type { MountPoint } from '../../mounts/mount.js';
import {
  AGENT,
  CONTROL_DIR,
  type ContainerRole,
  KEEPER_COMMAND,
  KEEPER_DIR,
  RELAY_USER,
  relayCommand,
  startScript,
} from '../container/container.js';

/** To unpack files of any owner, and to download as apt's own user. */
const APT_CAPABILITIES = ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'SETGID', 'SETUID'];
/** Podman would pass its own on, passwords and all. */
const PROXY_VARIABLES = ['http_proxy', 'https_proxy', 'ftp_proxy', 'no_proxy'];

/**
 * Joins an exec's input and output to the runner's socket. It first locks the socket's folder, and no call can run
 * before that. So code in the sandbox can neither reach the socket nor put another in its place.
 */
export const RELAY = {
  User: `${RELAY_USER}:${RELAY_USER}`,
  Cmd: relayCommand(`fs.chmodSync('${CONTROL_DIR}', 0o700); join();`),
} satisfies Dockerode.ExecCreateOptions;

export const KEEPER = { User: '0:0', Cmd: KEEPER_COMMAND } satisfies Dockerode.ExecCreateOptions;

/** Each read-only mount point is a volume, named for the container. A writable one is in memory, which caps its size. */
export function containerOptions(
  name: string,
  role: ContainerRole,
  points: MountPoint[],
  limits: Config['sandboxes'],
): Dockerode.ContainerCreateOptions {
  const { runtime, cgroup_parent } = limits.docker;
  // What a builder leaves in its own folders must not get into the layer.
  const inMemory = ['/tmp', ...(role === 'sandbox' ? [] : Object.values(SAVED_FOLDERS))];
  const [writable, readOnly] = [
    points.filter((point) => point.writable),
    points.filter((point) => !point.writable),
  ];
  return {
    name,
    Entrypoint: ['/bin/sh', '-c'],
    Cmd: [startScript(role, limits)],
    User: role === 'sandbox' ? `${AGENT}:${AGENT}` : '0:0',
    Hostname: 'sandbox',
    WorkingDir: '/',
    Env: PROXY_VARIABLES.flatMap((name) => [`${name}=`, `${name.toUpperCase()}=`]),
    Healthcheck: { Test: ['NONE'] },
    StopSignal: 'SIGKILL',
    HostConfig: {
      NetworkMode: 'none',
      IpcMode: 'private',
      CapDrop: ['ALL'],
      CapAdd: role === 'apt builder' ? APT_CAPABILITIES : [],
      SecurityOpt: ['no-new-privileges'],
      Memory: limits.memory_mb * MB,
      MemorySwap: limits.memory_mb * MB,
      PidsLimit: limits.processes,
      NanoCpus: limits.cpus && Math.round(limits.cpus * 1e9),
      OomScoreAdj: 1000,
      ShmSize: 1024 * MB,
      Tmpfs: {
        [SETTINGS_DIR]: 'mode=1777,size=8m',
        ...Object.fromEntries(inMemory.map((path) => [path, 'exec,mode=1777,size=1g'])),
        ...Object.fromEntries(writable.map(({ path }) => [path, 'exec,mode=777,size=1g'])),
      },
      Binds: readOnly.flatMap(({ path }, index) => [
        `${name}-${index}:${KEEPER_DIR}${path}:nocopy`,
        `${name}-${index}:${path}:ro,nocopy`,
      ]),
      LogConfig: { Type: 'none', Config: {} },
      Runtime: runtime,
      CgroupParent: cgroup_parent,
    },
  };
}

/** Podman gives new volumes to the container's user as it starts. This archive gives them to the keeper. */
export function volumeOwners(points: MountPoint[]): Promise<Buffer> {
  const archive = pack();
  for (const { path, writable } of points)
    if (!writable) archive.entry({ type: 'directory', name: `${KEEPER_DIR.slice(1)}${path}/`, mode: 0o755 });
  archive.finalize();
  return buffer(archive);
}
