// The systems that `cuttle rootfs` has built or pulled. All of one user's servers and commands share them.
//
//   systems/<name>@<build>/root          its files, which never change
//   systems/<name>@<build>/system.json   what is known of it
//   systems/<name>                       a link to the build that new sessions get

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { SYSTEM_ID } from '../../../wire/systems.js';

/** Where a system has its programs, unless its image says otherwise. */
export const USUAL_PATH = ['/usr/local/sbin', '/usr/local/bin', '/usr/sbin', '/usr/bin', '/sbin', '/bin'];

const manifest = z.object({
  /** `<name>@<build>`. Builds with the same content have the same id. */
  id: z.string().regex(SYSTEM_ID),
  /** Such as "Debian GNU/Linux 12 (bookworm)". */
  release: z.string(),
  /** The host's ids of its root's files. */
  owner: z.object({ uid: z.int(), gid: z.int() }),
  /** The variables that its image sets. */
  env: z.record(z.string(), z.string()),
  /** Which of the well-known programs it has, such as `node` and `apt-get`. */
  programs: z.array(z.string()),
});

export type SystemManifest = z.output<typeof manifest>;

export interface System extends SystemManifest {
  /** The folder that holds its files. */
  root: string;
}

export class Systems {
  readonly folder: string;

  constructor(cacheDir: string) {
    this.folder = join(cacheDir, 'systems');
  }

  /** Takes an id, or a name for its current build. It is looked up each time, so that a new one needs no restart. */
  find(wanted: string): System | undefined {
    const path = join(this.folder, wanted, 'system.json');
    if (!SYSTEM_ID.test(wanted) || !existsSync(path)) return undefined;
    const found = manifest.parse(JSON.parse(readFileSync(path, 'utf8')));
    return { ...found, root: join(this.folder, found.id, 'root') };
  }

  names(): string[] {
    return this.entries().filter((name) => !name.includes('@'));
  }

  builds(): System[] {
    return this.entries().flatMap((name) => (name.includes('@') && this.find(name)) || []);
  }

  private entries(): string[] {
    const all = existsSync(this.folder) ? readdirSync(this.folder) : [];
    return all.filter((name) => SYSTEM_ID.test(name)).sort();
  }
}
