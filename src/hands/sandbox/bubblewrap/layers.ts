// Installed packages, in the data folder.
//
//   layers/<name>/packages   what sandboxes see at PACKAGES_DIR
//   layers/<name>/system     what installing them changed in the system, unless that is the host's
//   sandboxes/<id>/draft     a builder's layer, until it is kept
//   sandboxes/<id>/layer     a file that names the layer in use
//
// A builder has `packages` as a mount point, and cannot see `system`, so it cannot put a link in their place.

import * as fs from 'node:fs';
import { join } from 'node:path';
import { DATA } from '../../../store/data-dir.js';
import { PACKAGES_DIR } from '../provider.js';
import { makeFolder, namesIn, publishFolder, removeFolder } from './folders.js';
import { runOverSandboxFiles } from './many-users.js';
import type { BindMount } from './plan.js';

const [DRAFT, LAYER, PACKAGES, SYSTEM] = ['draft', 'layer', 'packages', 'system'];
const DOOMED = 'removing-';

/** What a layer adds to a sandbox. */
export interface LayerParts {
  mount: BindMount;
  changes?: string;
}

export class LayerFolders {
  private readonly layers: string;
  private readonly sandboxes: string;

  constructor(dataDir: string) {
    this.layers = join(dataDir, DATA.layers);
    this.sandboxes = join(dataDir, DATA.sandboxes);
  }

  /** Starts an empty layer in a builder's folder. */
  draft(sandbox: string): LayerParts {
    const source = join(sandbox, DRAFT, PACKAGES);
    for (const path of [join(sandbox, DRAFT), source]) makeFolder(path);
    return { mount: { source, target: PACKAGES_DIR, writable: true } };
  }

  /** The builder must have ended. `changes` is the folder with what it changed in its system, if it had one. */
  async keep(sandbox: string, layer: string, changes: string | undefined): Promise<void> {
    const draft = join(sandbox, DRAFT);
    if (changes) {
      const { problem } = await runOverSandboxFiles(['mv', '--', changes, join(draft, SYSTEM)]);
      if (problem !== undefined) throw new Error(problem);
    }
    fs.mkdirSync(this.layers, { recursive: true, mode: 0o700 });
    await publishFolder(draft, join(this.layers, layer));
  }

  use(sandbox: string, layer: string): LayerParts {
    fs.writeFileSync(join(sandbox, LAYER), layer);
    const changes = join(this.layers, layer, SYSTEM);
    return {
      mount: { source: join(this.layers, layer, PACKAGES), target: PACKAGES_DIR },
      changes: fs.existsSync(changes) ? changes : undefined,
    };
  }

  async list(): Promise<string[]> {
    return (await namesIn(this.layers)).filter((name) => /^[a-z0-9]+$/.test(name));
  }

  /** It loses its name first, so that none is seen half removed. What a crash left in that state goes too. */
  async remove(layer: string): Promise<void> {
    const { layers } = this;
    if (this.isInUse(layer)) return;
    if (fs.existsSync(join(layers, layer)))
      fs.renameSync(join(layers, layer), join(layers, `${DOOMED}${layer}-${Date.now()}`));
    for (const name of await namesIn(layers))
      if (name.startsWith(DOOMED)) await removeFolder(join(layers, name));
  }

  private isInUse(layer: string): boolean {
    return (fs.existsSync(this.sandboxes) ? fs.readdirSync(this.sandboxes) : [])
      .map((id) => join(this.sandboxes, id, LAYER))
      .some((path) => fs.existsSync(path) && fs.readFileSync(path, 'utf8') === layer);
  }
}
