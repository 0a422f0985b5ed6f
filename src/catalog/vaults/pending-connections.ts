import { randomBytes } from 'node:crypto';
import type { Database } from '../../store/database.js';
import { atMillis, type Timestamp } from '../../wire/time.js';
import { hashOf } from '../keys.js';
import type { Secrets } from './secrets.js';

const LIFE_MS = 15 * 60_000;
/** An id goes on with the time at which it expires, so those that have are one range of the index. */
const PREFIX = 'vcon';

/** OAuth's `state`, which begins with the time at which it expires. */
export function newState(): string {
  return `${Date.now() + LIFE_MS}.${randomBytes(32).toString('base64url')}`;
}

/** Connections that wait for a person's consent, by their `state`. Each is a sealed secret, and can be taken once. */
export class PendingConnections<Pending> {
  constructor(
    private readonly database: Database,
    private readonly secrets: Secrets,
  ) {}

  /** Gives the time at which it expires. */
  async keep(workspaceId: string, state: string, pending: Pending): Promise<Timestamp> {
    const ref = { workspaceId, id: idOf(workspaceId, state), ownerId: workspaceId };
    await this.database.write((sql) => this.secrets.put(sql, ref, pending));
    return atMillis(expiryOf(state));
  }

  async take(workspaceId: string, state: string): Promise<Pending | undefined> {
    const id = idOf(workspaceId, state);
    const pending = await this.secrets.get<Pending>({ workspaceId, id });
    if (pending === undefined) return undefined;
    const { numDeletedRows } = await this.database.write((sql) =>
      sql.deleteFrom('secrets').where('id', '=', id).executeTakeFirstOrThrow(),
    );
    return numDeletedRows > 0 && expiryOf(state) > Date.now() ? pending : undefined;
  }

  async expire(): Promise<void> {
    await this.database.write((sql) =>
      sql.deleteFrom('secrets').where('id', '>', PREFIX).where('id', '<', `${PREFIX}${Date.now()}`).execute(),
    );
  }
}

function expiryOf(state: string): number {
  return Number.parseInt(state, 10);
}

function idOf(workspaceId: string, state: string): string {
  return `${PREFIX}${expiryOf(state)}x${hashOf(`${workspaceId} ${state}`)}`;
}
