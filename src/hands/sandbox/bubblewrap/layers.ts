// Layers and root filesystems in the data folder.
//
//   rootfs/<time>/{usr,etc,var}       a system that `cuttle rootfs` built. The newest is the one to build on
//   layers/<name>/packages            what sandboxes see at PACKAGES_DIR
//   layers/<name>/{usr,etc,var}       what apt changed, and `rootfs`, a file that says in which system
//   sandboxes/<id>/draft              a builder's layer, until it is kept
//   sandboxes/<id>/layer              a file that names the layer in use
//
// A builder has each of a layer's folders as a mount point, so it cannot put a link in their place.

import * as fs from 'node:fs';
import { join } from 'node:path';
import { DATA } from '../../../store/data-dir.js';
import { PACKAGES_DIR } from '../provider.js';
import { type BindMount, OVERLAID, type Overlay, sandboxOwner } from './command.js';
import { namesIn, publishFolder, removeFolder } from './folders.js';

const [DRAFT, LAYER, ROOTFS, PACKAGES] = ['draft', 'layer', 'rootfs', 'packages'];
const DOOMED = 'removing-';

/** What a layer adds to a sandbox. */
export interface Additions {
  mounts: BindMount[];
  overlay?: Overlay;
}

export class LayerFolders {
  private readonly layers: string;
  private readonly systems: string;
  private readonly sandboxes: string;

  constructor(dataDir: string) {
    this.layers = join(dataDir, DATA.layers);
    this.systems = join(dataDir, DATA.rootfs);
    this.sandboxes = join(dataDir, DATA.sandboxes);
  }

  /** Looked up each time, so that a new one needs no restart. */
  newestRootfs(): string | undefined {
    return this.everyRootfs().at(-1);
  }

  /** Starts an empty layer in a builder's folder. */
  draft(sandbox: string, rootfs: string | undefined): Additions {
    const folder = join(sandbox, DRAFT);
    const owner = sandboxOwner();
    const overlaid = rootfs ? OVERLAID.flatMap((name) => [name, `${name}.work`]) : [];
    for (const path of ['', PACKAGES, ...overlaid].map((name) => join(folder, name))) {
      fs.mkdirSync(path, { mode: 0o755 });
      if (owner !== undefined) fs.chownSync(path, owner, owner);
    }
    if (rootfs) fs.writeFileSync(join(folder, ROOTFS), rootfs);
    return this.additionsOf(folder, true);
  }

  /** The builder must have ended. */
  async keep(sandbox: string, layer: string): Promise<void> {
    fs.mkdirSync(this.layers, { recursive: true, mode: 0o700 });
    await publishFolder(join(sandbox, DRAFT), join(this.layers, layer));
  }

  use(sandbox: string, layer: string): Additions {
    fs.writeFileSync(join(sandbox, LAYER), layer);
    return this.additionsOf(join(this.layers, layer), false);
  }

  async list(): Promise<string[]> {
    return (await namesIn(this.layers)).filter((name) => /^[a-z0-9]+$/.test(name));
  }

  async remove(layer: string): Promise<void> {
    if (textsIn(this.sandboxes, LAYER).includes(layer)) return;
    await discard(this.layers, [layer]);
    await this.removeOldRootfs();
  }

  /** Leaves those that a layer or a builder stands on. */
  async removeOldRootfs(): Promise<void> {
    const old = this.everyRootfs().slice(0, -1);
    const used = [...textsIn(this.sandboxes, join(DRAFT, ROOTFS)), ...textsIn(this.layers, ROOTFS)];
    await discard(
      this.systems,
      old.filter((name) => !used.includes(name)),
    );
  }

  private everyRootfs(): string[] {
    const names = fs.existsSync(this.systems) ? fs.readdirSync(this.systems) : [];
    return names.filter((name) => /^\d+$/.test(name)).sort();
  }

  private additionsOf(folder: string, writable: boolean): Additions {
    const rootfs = textOf(join(folder, ROOTFS));
    return {
      mounts: [{ source: join(folder, PACKAGES), target: PACKAGES_DIR, writable }],
      overlay: rootfs ? { rootfs: join(this.systems, rootfs), changes: folder, writable } : undefined,
    };
  }
}

/** Each loses its name first, so that none is seen half removed. What a crash left in that state goes too. */
async function discard(parent: string, names: string[]): Promise<void> {
  for (const name of names.filter((name) => fs.existsSync(join(parent, name))))
    fs.renameSync(join(parent, name), join(parent, `${DOOMED}${name}-${Date.now()}`));
  for (const name of await namesIn(parent))
    if (name.startsWith(DOOMED)) await removeFolder(join(parent, name));
}

/** What the file at `path` says, in each folder of `parent`. */
function textsIn(parent: string, path: string): (string | undefined)[] {
  return fs.existsSync(parent) ? fs.readdirSync(parent).map((name) => textOf(join(parent, name, path))) : [];
}

function textOf(path: string): string | undefined {
  return fs.existsSync(path) ? fs.readFileSync(path, 'utf8') : undefined;
}
