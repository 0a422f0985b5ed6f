import type { Logger } from 'pino';
import type { ApiKey } from '../../catalog/keys.js';
import type { People } from '../../catalog/people.js';
import type { Workspaces } from '../../catalog/workspaces.js';
import { type Feed, SPEND_LIMITS } from '../../session/log/feed.js';
import type { SessionLog, Wake } from '../../session/log/log.js';
import { liftLimit } from '../../session/rules/limits.js';
import { hasWork } from '../../session/state/state.js';
import { AS_SYSTEM, type Caller } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import {
  foremostOf,
  holderIdOf,
  type LimitStanding,
  limitIdOf,
  limitsIn,
  limitsOn,
  toLimit,
} from '../../store/limit-rows.js';
import { fromJson, type SpendLimitRow } from '../../store/schema.js';
import { addLimitSpend, monthOf, type UsageAccount } from '../../store/usage-rows.js';
import { invalid, notFound } from '../../wire/errors.js';
import { isId } from '../../wire/ids.js';
import {
  type ListedSpendLimit,
  MICROCENTS,
  money,
  type SpendLimit,
  startOfNextMonth,
} from '../../wire/spend-limits.js';
import { now } from '../../wire/time.js';
import type { SpendLimitUpdate } from '../../wire/usage.js';

/** So that many paused sessions hold up no other chore. */
const PER_SWEEP = 200;

interface Parts {
  database: Database;
  feed: Feed;
  log: SessionLog;
  workspaces: Workspaces;
  people: People;
  wake: Wake;
  logger: Logger;
}

type LimitHolder = Omit<SpendLimitRow, 'cents'>;
type LimitChange = ListedSpendLimit | { type: 'spend_limit_deleted'; id: string };

/** The most that a workspace, a key or a person may spend in a month. Sessions meet these in each commit, in `SessionLog`. */
export class SpendLimits {
  /** The ids of the workspaces that have any. Unset if they could not be read. */
  private limited: Promise<Set<string> | undefined>;

  constructor(private readonly parts: Parts) {
    this.limited = this.readLimited();
    parts.feed.subscribe(SPEND_LIMITS, () => {
      this.limited = this.readLimited();
    });
  }

  async list(workspaceId: string): Promise<ListedSpendLimit[]> {
    const limits = limitsIn(this.parts.database.read, monthOf(now()));
    return (await limits.where('workspace_id', '=', workspaceId).execute()).map(toListed);
  }

  /** For work outside a session. It asks the database nothing if the workspace has no limit. */
  async foremostOn(account: UsageAccount): Promise<SpendLimit | undefined> {
    if ((await this.limited)?.has(account.workspaceId) === false) return undefined;
    return foremostOf(await limitsOn(this.parts.database.read, account));
  }

  async set({ workspaceId, receipt }: Caller, params: SpendLimitUpdate): Promise<LimitChange> {
    const { database, feed } = this.parts;
    const holder = await this.holderOf(workspaceId, params);
    const change = await database.write(async (sql) => {
      if (params.max_list_cost)
        await saveLimit(sql, { ...holder, cents: Number(params.max_list_cost.amount) });
      else await sql.deleteFrom('spend_limits').where('id', '=', holder.id).execute();
      await sql
        .updateTable('sessions')
        .set({ limit_due: now() })
        .where('workspace_id', '=', holder.workspace_id)
        .where('limit_due', 'is not', null)
        .execute();
      const saved = await limitsIn(sql, monthOf(now())).where('id', '=', holder.id).executeTakeFirst();
      const answer: LimitChange = saved
        ? toListed(saved)
        : { type: 'spend_limit_deleted', id: holderIdOf(holder.id) };
      await receipt?.(sql, answer);
      return answer;
    });
    feed.publish(SPEND_LIMITS, { type: 'committed', events: [] });
    await this.resumeDue();
    return change;
  }

  /** Looks again at each paused session whose limit may have lifted. The deadline is in its row, so it needs no timer. */
  async resumeDue(): Promise<void> {
    const { database, log, wake, logger } = this.parts;
    const due = database.read.selectFrom('sessions').select('id').where('limit_due', '<=', now());
    const limit_due = startOfNextMonth(now());
    for (const { id } of await due.limit(PER_SWEEP).execute()) {
      await log
        .commit(id, liftLimit, AS_SYSTEM, async (sql, { head }) => {
          if (head.limit?.is_reached)
            await sql.updateTable('sessions').set({ limit_due }).where('id', '=', id).execute();
        })
        .then(
          ({ head }) => hasWork(head.state) && wake(id),
          (error: unknown) =>
            logger.error({ session: id, err: error }, 'could not resume a session at a limit'),
        );
    }
  }

  private async holderOf(
    callerId: string,
    { workspace_id, api_key_id, user_id, max_list_cost }: SpendLimitUpdate,
  ): Promise<LimitHolder> {
    const { database, workspaces, people } = this.parts;
    if (api_key_id === undefined) {
      const { id, name } = await workspaces.managed(callerId, workspace_id);
      if (user_id === undefined) return { id, workspace_id: id, name: JSON.stringify(name) };
      const person = await people.get(user_id);
      if (max_list_cost && !person.workspaces.some((workspace) => workspace.id === id))
        throw invalid(`${person.name} is not in the workspace ${JSON.stringify(name)}. Name one of theirs.`);
      return { id: limitIdOf(id, person.id), workspace_id: id, name: JSON.stringify(person.name) };
    }
    const keys = database.read.selectFrom('api_keys').select(['workspace_id', 'body']);
    const key = isId(api_key_id) ? await keys.where('id', '=', api_key_id).executeTakeFirst() : undefined;
    if (!key) throw notFound('API key', api_key_id);
    const { name, sign_in, owner } = fromJson<ApiKey>(key.body);
    if (sign_in)
      throw invalid(`api_key_id: The next sign-in would replace this one. Limit the person, ${owner?.id}.`);
    return { id: api_key_id, workspace_id: key.workspace_id, name: JSON.stringify(name) };
  }

  private readLimited(): Promise<Set<string> | undefined> {
    const rows = this.parts.database.read
      .selectFrom('spend_limits')
      .select('workspace_id')
      .distinct()
      .execute();
    return rows.then(
      (found) => new Set(found.map(({ workspace_id }) => workspace_id)),
      () => undefined,
    );
  }
}

/** A limit has a sum of its own only while it exists. So a new one starts from the month's usage. */
async function saveLimit(sql: Sql, limit: SpendLimitRow): Promise<void> {
  const { id, workspace_id, cents } = limit;
  const added = await sql
    .insertInto('spend_limits')
    .values(limit)
    .onConflict((conflict) => conflict.doNothing())
    .returning('id')
    .executeTakeFirst();
  if (!added)
    return void (await sql.updateTable('spend_limits').set({ cents }).where('id', '=', id).execute());
  const month = monthOf(now());
  const { spent } = await sql
    .selectFrom('usage')
    .select(({ fn }) => fn.sum<number | null>('microcents').as('spent'))
    .where('workspace_id', '=', workspace_id)
    .where((eb) => eb.between('day', `${month}-01`, `${month}-31`))
    .$if(id !== workspace_id, (rows) => rows.where('key_ids', 'like', `%${holderIdOf(id)}%`))
    .executeTakeFirstOrThrow();
  await sql.deleteFrom('limit_spend').where('limit_id', '=', id).execute();
  await addLimitSpend(sql, { workspace_id, limit_id: id, month, microcents: spent ?? 0 });
}

function toListed(standing: LimitStanding): ListedSpendLimit {
  const spent = money(standing.spent / MICROCENTS);
  return { type: 'spend_limit', ...toLimit(standing), spent, resets_at: startOfNextMonth(now()) };
}
