// What a Kubernetes sandbox is made of. It passes the `restricted` level of Pod Security.

import type { V1Container, V1PodSpec, V1VolumeMount } from '@kubernetes/client-node';
import type { Config } from '../../../config/config.js';
import { SAVED_FOLDERS, SETTINGS_DIR } from '../../../runner/protocol.js';
import type { MountPoint } from '../../mounts/mount.js';
import {
  AGENT,
  CONTROL_DIR,
  CUTTLE_DIR,
  KEEPER_DIR,
  relayCommand,
  startScript,
} from '../container/container.js';

/** Unpacks the sandbox's files from its input. A volume's own folder is root's, so the agent's must be made inside one. */
export const UNPACKER = 'unpack';
/** Runs beside the sandbox, and alone can write its read-only mount points. It ends when the sandbox does. */
export const KEEPER = 'keeper';
export const SANDBOX = 'sandbox';

const FILES = { name: 'files', mountPath: '/files' };
const IN_MEMORY = [
  { name: 'tmp', mountPath: '/tmp', sizeLimit: '1Gi' },
  { name: 'shm', mountPath: '/dev/shm', sizeLimit: '1Gi' },
  { name: 'settings', mountPath: SETTINGS_DIR, sizeLimit: '8Mi' },
];
export const DEFAULT_CPUS = 2;
const RESERVED_DISK_MB = 256;
const KEEPER_RESOURCES = {
  requests: { cpu: '1m', memory: '16Mi', 'ephemeral-storage': '1Mi' },
  limits: { cpu: '1', memory: '256Mi', 'ephemeral-storage': '1Mi' },
};

/** Where a mount point's files are in the volume, which is not where any other mount shows them to the agent. */
export function folderOf({ path, writable }: MountPoint): string {
  return writable ? `/writable/${path.replaceAll('/', '-')}` : KEEPER_DIR + path;
}

export function podSpec(
  image: string,
  archiveBytes: number,
  points: MountPoint[],
  limits: Config['sandboxes'],
): V1PodSpec {
  const { runtime_class, node_selector, image_pull_secrets } = limits.kubernetes;
  const container = (name: string, script: string, volumeMounts: V1VolumeMount[]): V1Container => ({
    name,
    image,
    // Kubernetes expands $(NAME) in a command, and reads $$ as $.
    command: ['/bin/sh', '-c', script.split('$').join('$$')],
    workingDir: '/',
    volumeMounts,
    resources: resourcesOf(limits),
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
    },
  });
  const unpacked = (path: string): V1VolumeMount => ({ ...FILES, mountPath: path, subPath: path.slice(1) });
  const unpack = `head -c ${archiveBytes} | tar -xf - -C ${FILES.mountPath}`;
  return {
    initContainers: [
      { ...container(UNPACKER, unpack, [FILES]), stdin: true },
      {
        ...container(KEEPER, 'exec sleep 2147483647', [
          { ...unpacked(CUTTLE_DIR), readOnly: true },
          unpacked(KEEPER_DIR),
        ]),
        resources: KEEPER_RESOURCES,
        restartPolicy: 'Always',
      },
    ],
    containers: [
      container(SANDBOX, startScript('sandbox', limits), [
        { ...unpacked(CUTTLE_DIR), readOnly: true },
        ...[CONTROL_DIR, ...Object.values(SAVED_FOLDERS)].map(unpacked),
        ...points.map((point) => ({
          ...unpacked(folderOf(point)),
          mountPath: point.path,
          readOnly: !point.writable,
        })),
        ...IN_MEMORY.map(({ name, mountPath }) => ({ name, mountPath })),
      ]),
    ],
    volumes: [
      { name: FILES.name, emptyDir: { sizeLimit: `${limits.disk_mb}Mi` } },
      ...IN_MEMORY.map(({ name, sizeLimit }) => ({ name, emptyDir: { medium: 'Memory', sizeLimit } })),
    ],
    securityContext: {
      runAsNonRoot: true,
      runAsUser: AGENT,
      runAsGroup: AGENT,
      seccompProfile: { type: 'RuntimeDefault' },
    },
    hostname: 'sandbox',
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 1,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    // The proxy resolves names. A look-up in the pod fails at once, where the cluster's resolver would never answer.
    dnsPolicy: 'None',
    dnsConfig: { nameservers: ['127.0.0.1'] },
    runtimeClassName: runtime_class,
    nodeSelector: node_selector,
    imagePullSecrets: image_pull_secrets.map((name) => ({ name })),
  };
}

function resourcesOf({
  memory_mb,
  cpus = DEFAULT_CPUS,
  disk_mb,
  kubernetes,
}: Config['sandboxes']): V1Container['resources'] {
  const amounts = (cores: number, memoryMb: number, diskMb: number): Record<string, string> => ({
    cpu: `${Math.round(Math.min(cores, cpus) * 1000)}m`,
    memory: `${Math.min(memoryMb, memory_mb)}Mi`,
    'ephemeral-storage': `${Math.min(diskMb, disk_mb)}Mi`,
  });
  return {
    requests: amounts(kubernetes.reserved_cpus, kubernetes.reserved_memory_mb, RESERVED_DISK_MB),
    limits: amounts(cpus, memory_mb, disk_mb),
  };
}

/**
 * Only the relay with the latest claim reaches the runner. Each leaves a socket named for its claim, and ends when
 * anything connects to that. It listens before it looks, so of two that start together, one sees the other.
 */
export function relayFor(claim: number): string[] {
  return relayCommand(`
    process.chdir('${CONTROL_DIR}');
    net.createServer(() => process.exit()).listen('claim-${claim}', async () => {
      const others = fs.readdirSync('.').filter((name) => /^claim-/.test(name) && name !== 'claim-${claim}');
      if (others.some((name) => Number(name.slice(6)) > ${claim})) process.exit();
      for (const name of others)
        await new Promise((ended) => net.connect(name).on('error', () => {}).on('close', ended).resume());
      join();
    });`);
}
