// What the processes under one bubblewrap use, where no cgroup counts it. `pid` is that of the first of them.

import { readdir, readFile, statfs } from 'node:fs/promises';

/** Its processes' share of the memory that no file backs, and its `folders` in memory. These mounts are the host's doing. */
export async function memoryOf(pid: number, folders = ['/tmp', '/dev/shm']): Promise<number> {
  const root = `/proc/${pid}/root`;
  let [own, shared, inFolders] = [0, 0, 0];
  for (const name of await processesOf(pid)) {
    const usage = await readFile(`${root}/proc/${name}/smaps_rollup`, 'utf8').catch(() => '');
    const bytesOf = (field: string): number =>
      Number(new RegExp(`^${field}: +(\\d+)`, 'm').exec(usage)?.[1] ?? 0) * 1024;
    own += bytesOf('Pss_Anon') + bytesOf('SwapPss');
    shared += bytesOf('Pss_Shmem');
  }
  for (const folder of folders) {
    const used = await statfs(root + folder).catch(() => undefined);
    if (used) inFolders += (used.blocks - used.bfree) * used.bsize;
  }
  // A file in those folders that is mapped shows in both.
  return own + Math.max(shared, inFolders);
}

/** Its processes and their threads. */
export async function tasksOf(pid: number): Promise<number> {
  const tasks = (await processesOf(pid)).map((name) =>
    readdir(`/proc/${pid}/root/proc/${name}/task`).catch(() => []),
  );
  return (await Promise.all(tasks)).flat().length;
}

async function processesOf(pid: number): Promise<string[]> {
  return (await readdir(`/proc/${pid}/root/proc`).catch(() => [])).filter((name) => /^\d+$/.test(name));
}
