// The folders of reaped sandboxes, for the next sandbox of the same hand. They are only a cache of their checkpoints.
//
//   kept/<hand>.<checkpoint's root>.<kilobytes>   a sandbox's folder, with only its saved files, `handover` and `fit`
//   sandboxes/<id>/fit                            names all else that must be the same for those files to be taken

import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { statfs, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { FilesToKeep, KeptFiles, SavedFiles } from '../provider.js';
import { diskUseOf, namesIn, removeFolder } from './folders.js';
import { leftoversIn } from './layout.js';

const [FIT, HANDOVER] = ['fit', 'handover'];
const NAME = /^(\w+)\.([\w-]+)\.(\d+)$/;
const MAX_HANDS = 100;
/** With less free disk than this, they give way. */
const DISK_RESERVE = 2 * 2 ** 30;

interface Kept extends SavedFiles {
  path: string;
  bytes: number;
}

export class KeptFolders implements KeptFiles {
  constructor(
    private readonly root: string,
    private readonly maxBytes: number,
  ) {}

  /** Oldest first. */
  list(): Kept[] {
    const kept = (fs.existsSync(this.root) ? fs.readdirSync(this.root) : []).flatMap((name) => {
      const [, handId, root, kilobytes] = NAME.exec(name) ?? [];
      if (!handId || !root) return [];
      const path = join(this.root, name);
      return { handId, root, path, bytes: Number(kilobytes) * 1024, since: fs.statSync(path).mtimeMs };
    });
    return kept.sort((a, b) => a.since - b.since);
  }

  async remove(isUnwanted: (files: SavedFiles) => boolean): Promise<void> {
    // Each loses its name first, so that none is taken half removed.
    const doomed = this.list()
      .filter(isUnwanted)
      .map(({ path }) => {
        const renamed = join(this.root, `removing-${randomUUID()}`);
        fs.renameSync(path, renamed);
        return renamed;
      });
    for (const path of doomed) await removeFolder(path);
  }

  /** Removes what a crash left, and applies limits that may have been lowered. */
  async open(): Promise<void> {
    for (const name of await namesIn(this.root))
      if (!NAME.test(name)) await removeFolder(join(this.root, name));
    await this.trim();
  }

  /** Removes the oldest, until the rest are within their limits and the disk has room. */
  async trim(): Promise<void> {
    for (let kept = this.list(); kept.length > 0; kept = this.list()) {
      const { bavail, bsize } = await statfs(this.root);
      const bytes = kept.reduce((sum, each) => sum + each.bytes, 0);
      if (kept.length <= MAX_HANDS && bytes <= this.maxBytes && bavail * bsize >= DISK_RESERVE) return;
      await this.remove(({ handId }) => handId === kept[0]?.handId);
    }
  }

  noteFit(sandbox: string, fit: string): void {
    fs.writeFileSync(join(sandbox, FIT), fit);
  }

  /** Moves a sandbox's folder here, unless it is too large. All its processes must have ended. */
  async keep(sandbox: string, { handId, root, handover }: FilesToKeep): Promise<void> {
    for (const path of leftoversIn(sandbox)) if (path !== join(sandbox, FIT)) await removeFolder(path);
    await writeFile(join(sandbox, HANDOVER), handover, { mode: 0o600 });
    const bytes = await diskUseOf(sandbox);
    const name = `${handId}.${root}.${bytes / 1024}`;
    if (bytes > this.maxBytes || !NAME.test(name)) return;
    fs.mkdirSync(this.root, { recursive: true, mode: 0o700 });
    fs.renameSync(sandbox, join(this.root, name));
    await this.trim();
  }

  /** Makes the folder of a new sandbox from these files, if they are here and fit. Gives the handover, as an open file. */
  take({ handId, root }: SavedFiles, fit: string, sandbox: string): number | undefined {
    const kept = this.list().find((each) => each.handId === handId && each.root === root);
    if (!kept || fs.readFileSync(join(kept.path, FIT), 'utf8') !== fit) return undefined;
    fs.renameSync(kept.path, sandbox);
    const handover = fs.openSync(join(sandbox, HANDOVER), 'r');
    fs.unlinkSync(join(sandbox, HANDOVER));
    return handover;
  }
}
