import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { chown, mkdir, rename, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { OVERLAID, sandboxOwner } from '../hands/sandbox/bubblewrap/command.js';
import { debootstrap } from '../hands/sandbox/bubblewrap/debootstrap.js';
import { namesIn, publishFolder, removeFolder } from '../hands/sandbox/bubblewrap/folders.js';
import { LayerFolders } from '../hands/sandbox/bubblewrap/layers.js';
import { DATA } from '../store/data-dir.js';
import { type Flags, settingsFromFlags } from './settings.js';

const UNFINISHED = 'building-';

export async function buildRootfs(flags: Flags): Promise<void> {
  const { dataDir } = settingsFromFlags(flags);
  if (process.getuid?.() !== 0)
    throw new Error(
      `debootstrap needs root, though the server does not. Run: sudo cuttle rootfs --data-dir ${dataDir}`,
    );
  const server = await stat(dataDir).catch(() => {
    throw new Error(
      `${dataDir} does not exist. Start the server once, and name its data folder with --data-dir.`,
    );
  });
  const owner = server.uid === 0 ? `${sandboxOwner()}:${sandboxOwner()}` : `${server.uid}:${server.gid}`;

  process.umask(0o022);
  const systems = join(dataDir, DATA.rootfs);
  await mkdir(systems, { recursive: true, mode: 0o700 });
  await chown(systems, server.uid, server.gid);
  for (const name of await namesIn(systems)) if (isAbandoned(name)) await removeFolder(join(systems, name));

  const work = join(systems, `${UNFINISHED}${process.pid}`);
  const [tree, kept] = [join(work, 'tree'), join(work, 'kept')];
  try {
    await mkdir(kept, { recursive: true });
    await debootstrap(tree);
    for (const name of OVERLAID) await rename(join(tree, name), join(kept, name));
    await promisify(execFile)('chown', ['-hR', owner, kept]);
    await publishFolder(kept, join(systems, String(Date.now())));
  } finally {
    await removeFolder(work);
  }
  await new LayerFolders(dataDir).removeOldRootfs();
  console.log(
    `Built a root filesystem in ${systems}. Environments can now have apt packages, with no restart.`,
  );
}

function isAbandoned(name: string): boolean {
  return name.startsWith(UNFINISHED) && !existsSync(`/proc/${name.slice(UNFINISHED.length)}`);
}
