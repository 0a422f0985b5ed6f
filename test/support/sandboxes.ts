import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Dockerode from 'dockerode';
import { expect, vi } from 'vitest';
import { kubectl } from './kubernetes.js';
import { ENGINE, KUBECONFIG, type TestServer } from './server.js';

/** Put before a command that does harm, so that it can do it nowhere else. */
export const INSIDE = '[ "$HOSTNAME" = sandbox ] && [ -d /run/cuttle ] &&';

/** The tests' own Podman. */
export const engine = () => new Dockerode({ host: undefined, socketPath: ENGINE });

export async function containerOf(id: string) {
  const [found] = await engine().listContainers({ all: true, filters: { label: [`cuttle.sandbox=${id}`] } });
  return engine().getContainer(found.Id);
}

export async function podOf(id: string) {
  return JSON.parse(await kubectl(`get pods -n cuttle-sandboxes -l cuttle.sandbox=${id} -o json`)).items[0];
}

/** Where the host finds a sandbox's first process and its workspace. Its mounts hold `mark`. */
export async function onHost(server: TestServer, id: string) {
  if (KUBECONFIG) {
    const started = async () => /\d+/.exec((await podOf(id)).status.containerStatuses[0].containerID)[0];
    const pid = Number(await vi.waitFor(started, { timeout: 30_000 }));
    return { pid: () => pid, workspace: `/proc/${pid}/root/workspace`, mark: id };
  }
  if (ENGINE) {
    // A sandbox is listed once it has volumes, which are made before its container.
    const container = await vi.waitFor(() => containerOf(id), { timeout: 30_000 });
    await expect.poll(async () => (await container.inspect()).State.Running).toBe(true);
    const { Pid } = (await container.inspect()).State;
    return { pid: () => Pid, workspace: `/proc/${Pid}/root/workspace`, mark: container.id };
  }
  const folder = join(server.dataDir, 'sandboxes', id);
  const pid = () => Number(/"child-pid": (\d+)/.exec(readFileSync(join(folder, 'info.json'), 'utf8'))?.[1]);
  return { pid, workspace: join(folder, 'workspace'), mark: id };
}

/** The only sandbox of a server that is no spare, as the host sees it. */
export async function soleSandbox(server: TestServer) {
  let id: string;
  await expect
    .poll(async () => {
      const ids = await server.usedSandboxes();
      [id] = ids;
      return ids;
    })
    .toHaveLength(1);
  const { pid, workspace, mark } = await onHost(server, id);
  const alive = () =>
    existsSync(`/proc/${pid()}/root/workspace`) &&
    readFileSync(`/proc/${pid()}/mountinfo`, 'utf8').includes(mark);
  return {
    alive,
    /** Resolves once a command has made this file. */
    made: (name: string) => expect.poll(() => existsSync(join(workspace, name))).toBe(true),
    touch: (name: string) => writeFileSync(join(workspace, name), ''),
    kill() {
      expect(alive()).toBe(true);
      process.kill(pid(), 'SIGKILL');
    },
  };
}

export function noSandboxes(server: TestServer) {
  return expect.poll(() => server.usedSandboxes()).toEqual([]);
}

/** All that checkpoints have stored. */
export function storedBytes(server: TestServer) {
  const folder = join(server.dataDir, 'blobs');
  const read = (name: string) => {
    try {
      return readFileSync(join(folder, name));
    } catch {
      return Buffer.alloc(0);
    }
  };
  return Buffer.concat(existsSync(folder) ? readdirSync(folder).map(read) : []);
}

export async function replaceSandbox(server: TestServer) {
  (await soleSandbox(server)).kill();
  await noSandboxes(server);
}
