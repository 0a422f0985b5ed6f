// What a node is called, where it keeps its sandboxes, and what it shares with the others.

import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { DATA, DataDirInUseError, lockDataDir, savedSecret } from '../store/data-dir.js';
import type { Database } from '../store/database.js';
import { newId } from '../wire/ids.js';

/** The data folder, or the first free one under it. The id stays with the folder, so a restart finds its sandboxes. */
export function takeDataDir(
  root: string,
  onClose: (unlock: () => void) => void,
): { dataDir: string; nodeId: string } {
  for (let slot = 1; ; slot++) {
    const dataDir = slot === 1 ? root : join(root, 'nodes', String(slot));
    try {
      onClose(lockDataDir(dataDir));
      return { dataDir, nodeId: savedSecret(join(dataDir, DATA.nodeId), () => newId('node')) };
    } catch (error) {
      if (!(error instanceof DataDirInUseError)) throw error;
    }
  }
}

/** A node that listens on every address names the first that other machines could reach. */
export function advertisedUrl(host: string, listening: string): string {
  const url = new URL(listening);
  const outward = Object.values(networkInterfaces())
    .flat()
    .find((address) => address?.family === 'IPv4' && !address.internal);
  if (['0.0.0.0', '::'].includes(host)) url.hostname = outward?.address ?? '127.0.0.1';
  return url.origin;
}

export async function sharedValue(database: Database, name: string, make: () => string): Promise<string> {
  return database.write(async (sql) => {
    await sql
      .insertInto('cluster_values')
      .values({ name, value: make() })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return (
      await sql
        .selectFrom('cluster_values')
        .select('value')
        .where('name', '=', name)
        .executeTakeFirstOrThrow()
    ).value;
  });
}
