import { isDeepStrictEqual } from 'node:util';
import type { Cipher } from '../../base/cipher.js';
import type { Database, Sql } from '../../store/database.js';
import { lockInstallation } from '../../store/migrate.js';
import { fromJson } from '../../store/schema.js';
import type { OwnedSecretRef, SecretRef, SecretWriter } from '../secret-writer.js';

export class WrongKeyError extends Error {}

/** Every stored secret, sealed under the master key and bound to its row. Whoever holds this can open them all. */
export class Secrets implements SecretWriter {
  /** What is handed to a part that has no need to open one. */
  readonly writer: SecretWriter = {
    put: this.put.bind(this),
    putRecord: this.putRecord.bind(this),
    copy: this.copy.bind(this),
    erase: this.erase.bind(this),
  };

  constructor(
    private readonly database: Database,
    private readonly master: Cipher,
  ) {}

  async put(sql: Sql, ref: OwnedSecretRef, value: unknown): Promise<void> {
    const sealed = this.master.seal(JSON.stringify(value), contextOf(ref));
    await sql
      .insertInto('secrets')
      .values({ id: ref.id, workspace_id: ref.workspaceId, owner_id: ref.ownerId, sealed })
      .onConflict((conflict) => conflict.column('id').doUpdateSet({ sealed }))
      .execute();
  }

  async putRecord(sql: Sql, ref: OwnedSecretRef, record: Record<string, string>): Promise<boolean> {
    if (isDeepStrictEqual((await this.get(ref, sql)) ?? {}, record)) return false;
    await this.put(sql, ref, record);
    return true;
  }

  async copy(sql: Sql, { id, field }: { id: string; field?: string }, to: OwnedSecretRef): Promise<void> {
    const whole = await this.get<Record<string, unknown>>({ workspaceId: to.workspaceId, id }, sql);
    const value = field === undefined ? whole : whole?.[field];
    if (value !== undefined) await this.put(sql, to, value);
  }

  async get<Value>(ref: SecretRef, sql: Sql = this.database.read): Promise<Value | undefined> {
    const row = await sql.selectFrom('secrets').select('sealed').where('id', '=', ref.id).executeTakeFirst();
    return row && fromJson<Value>(this.open(row.sealed, ref));
  }

  /** The secret, made on first use. Of nodes that make it at once, all get the first one's. */
  async ensure<Value>(ref: SecretRef, make: () => Value | Promise<Value>): Promise<Value> {
    const known = await this.get<Value>(ref);
    if (known !== undefined) return known;
    const made = await make();
    return this.database.write(async (sql) => {
      await lockInstallation(sql);
      const raced = await this.get<Value>(ref, sql);
      if (raced === undefined) await this.put(sql, { ...ref, ownerId: ref.workspaceId }, made);
      return raced ?? made;
    });
  }

  async erase(sql: Sql, { workspaceId, id }: SecretRef): Promise<void> {
    await sql
      .deleteFrom('secrets')
      .where('workspace_id', '=', workspaceId)
      .where((row) => row('id', '=', id).or('owner_id', '=', id))
      .execute();
  }

  /** Seals them all under another key, in one transaction. Gives their number. */
  reseal(next: Cipher): Promise<number> {
    return this.database.write(async (sql) => {
      await lockInstallation(sql);
      const rows = await sql.selectFrom('secrets').selectAll().execute();
      for (const { id, workspace_id: workspaceId, sealed } of rows) {
        const ref = { id, workspaceId };
        await sql
          .updateTable('secrets')
          .set({ sealed: next.seal(this.open(sealed, ref), contextOf(ref)) })
          .where('id', '=', id)
          .execute();
      }
      return rows.length;
    });
  }

  private open(sealed: string, ref: SecretRef): string {
    try {
      return this.master.open(sealed, contextOf(ref));
    } catch {
      throw new WrongKeyError(`The master key does not open the secret ${ref.id}.`);
    }
  }
}

/** Whether one of the keys is the one that the secrets were sealed with. Any is, if there are none. It only reads. */
export async function canOpenSecrets(sql: Sql, keys: Cipher[]): Promise<boolean> {
  const row = await sql.selectFrom('secrets').selectAll().limit(1).executeTakeFirst();
  if (!row) return true;
  return keys.some((key) => {
    try {
      key.open(row.sealed, contextOf({ id: row.id, workspaceId: row.workspace_id }));
      return true;
    } catch {
      return false;
    }
  });
}

function contextOf({ workspaceId, id }: SecretRef): string {
  return `${workspaceId}/${id}`;
}
