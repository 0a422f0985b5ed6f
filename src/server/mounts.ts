import { memoryMounts } from '../hands/memory/mounts.js';
import type { MountSource } from '../hands/mounts/mount.js';
import { uploadMounts } from '../hands/mounts/uploads.js';
import { skillMounts } from '../hands/skills/mounts.js';
import type { Contents } from '../store/contents.js';
import type { Base } from './base.js';

/** Every feature that mounts something in sandboxes. */
export function mountSources(base: Base, contents: Contents): MountSource[] {
  return [uploadMounts(base.database, contents), skillMounts(contents), memoryMounts(base.database.read)];
}
