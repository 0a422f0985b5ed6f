import { text as textOf } from 'node:stream/consumers';
import type { Cipher } from '../base/cipher.js';
import { invalid } from '../wire/errors.js';
import { jsonParts } from '../wire/large-json.js';
import { fromNow, now } from '../wire/time.js';
import type { Caller } from './caller.js';
import type { Database, Sql } from './database.js';
import { fromJson } from './schema.js';

const KEPT_MS = 24 * 3_600_000;
const EXPIRED_AT_ONCE = 100;

/** The answers to requests that had an Idempotency-Key, kept for a day. Refusals are not kept, since they changed nothing. */
export class Receipts {
  constructor(
    private readonly database: Database,
    private readonly cipher: Cipher,
  ) {}

  /**
   * Requests and answers can hold secrets, so the one is kept only as a keyed digest, and the other sealed.
   * An answer is repeated only to the actor who got it. A receipt of format 1 names none, so it goes by the request alone.
   */
  async once<Answer>(
    { workspaceId, actor }: Pick<Caller, 'workspaceId' | 'actor'>,
    key: string,
    request: unknown,
    act: (caller: Caller) => Promise<Answer>,
    restore: (kept: Answer) => Answer = (kept) => kept,
  ): Promise<Answer> {
    const context = `receipt ${workspaceId}/${key}`;
    const digest = async (value: unknown): Promise<string> =>
      this.cipher.sign(await textOf(jsonParts(value)), context);
    const fingerprint = await digest([actor?.id ?? null, request]);
    const earlier = async (): Promise<Answer | undefined> => {
      const query = this.database.read.selectFrom('receipts').selectAll();
      const row = await query
        .where('workspace_id', '=', workspaceId)
        .where('key', '=', key)
        .executeTakeFirst();
      if (row && row.fingerprint !== fingerprint && row.fingerprint !== (await digest(request))) {
        throw invalid(
          'Idempotency-Key: This key was used for a different request, or by another caller.',
          'idempotency_key_reused',
        );
      }
      return row && restore(fromJson(this.cipher.open(row.sealed, context)));
    };
    let recorded = false;
    const receipt = async (sql: Sql, answer: unknown, sessionId?: string): Promise<void> => {
      recorded = true;
      await sql
        .insertInto('receipts')
        .values({
          workspace_id: workspaceId,
          key,
          fingerprint,
          created_at: now(),
          session_id: sessionId,
          sealed: this.cipher.seal(JSON.stringify(answer), context),
        })
        .execute();
    };

    const known = await earlier();
    if (known !== undefined) return known;
    try {
      const answer = await act({ workspaceId, receipt, hasIdempotencyKey: true });
      if (!recorded) await this.database.write((sql) => receipt(sql, answer));
      return answer;
    } catch (error) {
      const twin = await earlier();
      if (twin === undefined) throw error;
      return twin;
    }
  }

  async expire(): Promise<void> {
    const oldest = this.database.read
      .selectFrom('receipts')
      .select('created_at')
      .where('created_at', '<', fromNow(-KEPT_MS))
      .orderBy('created_at')
      .limit(EXPIRED_AT_ONCE);
    for (;;) {
      const last = (await oldest.execute()).at(-1);
      if (!last) return;
      await this.database.write((sql) =>
        sql.deleteFrom('receipts').where('created_at', '<=', last.created_at).execute(),
      );
    }
  }
}
