// Adds and removes systems. One command does so at a time, and even after a power cut a build is whole or absent.

import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { syncPath } from '../../../store/blobs.js';
import { systemName } from '../../../wire/systems.js';
import { publishFolder } from '../bubblewrap/folders.js';
import { adapt, describe } from './adapt.js';
import { FileTree, type TreeNode } from './file-tree.js';
import { ownIdRange } from './ids.js';
import { type Image, Scratch } from './image.js';
import { runOnSystemFiles } from './own-files.js';
import { BUILD_RECORD } from './standard.js';
import type { System, SystemManifest, Systems } from './systems.js';
import { applyLayer, membersOf, writeTar } from './tree-tar.js';

/** An image with no identity is known by the record that the standard recipe leaves in it. */
type Source = Omit<Image, 'identity'> & Partial<Image>;

export class SystemWriter {
  private readonly work: string;

  constructor(
    private readonly systems: Systems,
    private readonly maxGb: number,
    private readonly say: (text: string) => void,
  ) {
    this.work = join(systems.folder, '.work');
  }

  /** Every other method is called within this. The lock is the kernel's, so it goes with the process however that ends. */
  async alone<Value>(task: (scratch: Scratch) => Promise<Value>): Promise<Value> {
    ownIdRange();
    // An image may be private, and may have folders that anyone can write in.
    fs.mkdirSync(dirname(this.systems.folder), { recursive: true, mode: 0o700 });
    fs.mkdirSync(this.systems.folder, { recursive: true });
    const lock = fs.openSync(join(this.systems.folder, '.lock'), 'a');
    const take = (...options: string[]): boolean =>
      spawnSync('flock', [...options, '3'], { stdio: ['ignore', 'ignore', 'inherit', lock] }).status === 0;
    try {
      if (!take('--nonblock')) {
        this.say('Waiting for another `cuttle rootfs` to finish.');
        if (!take()) throw new Error(`${this.systems.folder} cannot be locked. It needs util-linux's flock.`);
      }
      await this.clearWork();
      fs.mkdirSync(this.work, { mode: 0o700 });
      return await task(new Scratch(this.work, this.maxGb)).finally(() => this.clearWork());
    } finally {
      fs.closeSync(lock);
    }
  }

  /** Makes it the build that `name` stands for. A build that is there already stays as it is. */
  async add(name: string, image: Source): Promise<{ id: string; isNew: boolean }> {
    const tree = new FileTree();
    for (const layer of image.layers) await applyLayer(tree, layer);
    const identity = image.identity ?? tree.read(BUILD_RECORD);
    if (!identity) throw new Error(`It has no ${BUILD_RECORD}, so the standard recipe did not make it.`);
    adapt(tree);
    const nodes = tree.nodes();
    const id = `${name}@${image.savedId?.split('@')[1] ?? buildOf(identity, nodes)}`;
    const [owner, old] = [ownIdRange(), this.systems.find(id)];
    if (old && (old.owner.uid !== owner.uid || old.owner.gid !== owner.gid))
      throw new Error(
        `${id} is here, with ids that are not this user's. Delete it: sudo rm -rf ${dirname(old.root)}`,
      );
    if (!old) await this.write({ id, owner, env: image.env, ...describe(tree, image.env) }, nodes);
    if (this.systems.find(name)?.id !== id) {
      fs.symlinkSync(id, join(this.work, 'link'));
      fs.renameSync(join(this.work, 'link'), join(this.systems.folder, name));
      await syncPath(this.systems.folder);
    }
    return { id, isNew: !old };
  }

  /** Its files go with the rest of the work folder. */
  async remove({ id, root }: System): Promise<void> {
    const name = systemName(id);
    if (this.systems.find(name)?.id === id) fs.unlinkSync(join(this.systems.folder, name));
    fs.renameSync(dirname(root), join(this.work, 'removed'));
    await syncPath(this.systems.folder);
  }

  private async write(manifest: SystemManifest, nodes: Map<string, TreeNode>): Promise<void> {
    this.say(`Writing ${nodes.size} files.`);
    const build = join(this.work, 'build');
    const root = join(build, 'root');
    fs.mkdirSync(root, { recursive: true });
    const unpack = [
      'tar',
      '--extract',
      '--same-owner',
      '--same-permissions',
      '--numeric-owner',
      '--warning=no-timestamp',
    ];
    await runOnSystemFiles([...unpack, '--ignore-zeros', '--directory', root], (input) =>
      writeTar(membersOf(nodes), input),
    );
    fs.writeFileSync(join(build, 'system.json'), `${JSON.stringify(manifest, null, 2)}\n`);
    await publishFolder(build, join(this.systems.folder, manifest.id));
  }

  private async clearWork(): Promise<void> {
    if (fs.existsSync(this.work)) await runOnSystemFiles(['rm', '-rf', '--one-file-system', this.work]);
  }
}

/** From the image, and from every file that Cuttle added to it. */
function buildOf(identity: string | Buffer, nodes: Map<string, TreeNode>): string {
  const hash = createHash('sha256').update(identity);
  for (const path of [...nodes.keys()].sort()) {
    const node = nodes.get(path);
    if (node?.type === 'file' && Buffer.isBuffer(node.content))
      hash.update(`\0${path}\0`).update(node.content);
  }
  return hash.digest('hex').slice(0, 12);
}

/** Whether a process of this machine has it mounted, or is about to. */
export function isInUse({ id }: System): boolean {
  const names = (path: string): boolean => {
    try {
      return fs.readFileSync(path, 'utf8').includes(`/${id}/root`);
    } catch {
      return false;
    }
  };
  const processes = fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return processes.some((pid) => names(`/proc/${pid}/mountinfo`) || names(`/proc/${pid}/cmdline`));
}
