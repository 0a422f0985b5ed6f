// What the agent has changed in its machine's system. The overlay keeps just that in its upper folder, which is scanned
// as any saved folder is. It is restored through the overlay, so a sandbox can be running before its files are known.

import * as fs from 'node:fs';
import { hasMachine } from './machine.js';
import { AGENT_ID, ID_SHIFT, MACHINE } from './machine-layout.js';
import { bytesOf, isInSystem, onDisk, withinSystem } from './paths.js';
import type { Owner } from './records.js';

/** The overlay's mark for a name that was deleted from the layers beneath. */
export function isWhiteout(stats: fs.Stats): boolean {
  return stats.isCharacterDevice() && stats.rdev === 0;
}

/**
 * Whether a folder of the system was deleted and made again, so that what the layers have in it is gone with no marks.
 * The overlay notes that in an attribute which Node cannot read, so this looks for one name that ought to show through.
 */
export function replacesFolder(path: string): boolean {
  const within = withinSystem(path);
  const exists = (whole: fs.PathLike): boolean =>
    fs.lstatSync(whole, { throwIfNoEntry: false }) !== undefined;
  const beneath = fs.readdirSync(bytesOf(MACHINE.base + within), 'latin1');
  const name = beneath.find((each) => !exists(onDisk(`${path}/${each}`)));
  // A job may delete that very name meanwhile, which leaves a mark for it.
  return (
    name !== undefined &&
    !exists(bytesOf(`${MACHINE.root}${within}/${name}`)) &&
    !exists(onDisk(`${path}/${name}`))
  );
}

/** Nothing, if it is the usual one: root in the system, and the agent elsewhere. */
export function ownerOf(path: string): Owner | undefined {
  if (!hasMachine) return undefined;
  const { uid, gid } = fs.lstatSync(onDisk(path));
  const usual = isInSystem(path) ? 0 : AGENT_ID;
  // A mount point that bubblewrap made belongs to none of the machine's users.
  const [user = usual, group = usual] = [uid, gid].map((id) => (id < ID_SHIFT ? usual : id - ID_SHIFT));
  return user === usual && group === usual ? undefined : [user, group];
}

/** The ids to give something that the runner has just made, unless it has them already. */
export function idsToRestore({ path, owner }: { path: string; owner?: Owner }): Owner | undefined {
  if (!hasMachine || !(owner || isInSystem(path))) return undefined;
  const [user, group] = owner ?? [0, 0];
  return [user + ID_SHIFT, group + ID_SHIFT];
}
