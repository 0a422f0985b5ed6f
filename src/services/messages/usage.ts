import type { ModelUsage } from '../../model/model.js';
import type { Database } from '../../store/database.js';
import { type PageQuery, readPage } from '../../store/pages.js';
import type { MessageUsageRow } from '../../store/schema.js';
import type { Page } from '../../wire/paging.js';

const MICROCENTS = 1_000_000;

/** Who made a call, when, and to which model. */
export type UsageOwner = Pick<MessageUsageRow, 'id' | 'workspace_id' | 'created_at' | 'key_id' | 'model'>;

interface UsageRecord extends Omit<MessageUsageRow, 'workspace_id' | 'list_cost_microcents'> {
  type: 'message_usage';
  list_cost_cents: number | null;
}

/** What each call to the Messages API used. It holds none of their content. */
export class MessageUsage {
  constructor(private readonly database: Database) {}

  /** Replaces what was saved of that call before. `cents` is unset for a model with no price. */
  async save(owner: UsageOwner, usage: ModelUsage, cents: number | undefined): Promise<void> {
    const counts = {
      input_tokens: Math.round(usage.input_tokens),
      output_tokens: Math.round(usage.output_tokens),
      cache_creation_input_tokens: Math.round(usage.cache_creation_input_tokens),
      cache_read_input_tokens: Math.round(usage.cache_read_input_tokens),
      list_cost_microcents: cents === undefined ? null : Math.round(cents * MICROCENTS),
    };
    await this.database.write((sql) =>
      sql
        .insertInto('message_usage')
        .values({ ...owner, ...counts })
        .onConflict((conflict) => conflict.column('id').doUpdateSet(counts))
        .execute(),
    );
  }

  async list(workspaceId: string, query: PageQuery): Promise<Page<UsageRecord>> {
    const rows = this.database.read
      .selectFrom('message_usage')
      .selectAll()
      .where('workspace_id', '=', workspaceId);
    const { data, next_page } = await readPage('message_usage', rows, { ...query, include_archived: true });
    return { data: data.map(recordOf), next_page };
  }
}

function recordOf({ workspace_id: _, list_cost_microcents: cost, ...row }: MessageUsageRow): UsageRecord {
  return { type: 'message_usage', ...row, list_cost_cents: cost === null ? null : cost / MICROCENTS };
}
