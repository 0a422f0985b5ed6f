import { sql as raw } from 'kysely';
import { inBatches } from '../../store/batches.js';
import type { Database } from '../../store/database.js';
import { fromJson } from '../../store/schema.js';
import { countsOf, monthOf, USAGE_COUNTS } from '../../store/usage-rows.js';
import { invalid } from '../../wire/errors.js';
import { now } from '../../wire/time.js';
import type { UsageGroup, UsageQuery, UsageReport } from '../../wire/usage.js';
import { amountsOf } from './amounts.js';

const COLUMNS = {
  day: { id: 'day', name: undefined },
  agent: { id: 'agent_id', name: 'agent_name' },
  model: { id: 'model', name: undefined },
  actor: { id: 'actor_id', name: 'actor_name' },
  deployment: { id: 'deployment_id', name: undefined },
} as const;

/** Reads the sums of usage. What it costs grows with the days and the groups, and not with the sessions. */
export class UsageReports {
  constructor(private readonly database: Database) {}

  async report(workspaceId: string, query: UsageQuery): Promise<UsageReport> {
    const { group_by, to = now().slice(0, 10), from = `${monthOf(to)}-01` } = query;
    if (from > to) throw invalid(`from: It must not be after ${to}.`);
    const column = COLUMNS[group_by];
    // With its day before it, the greatest name is the latest.
    const latestName = column.name
      ? raw<string>`substr(max(day || ${raw.ref(column.name)}), 11)`
      : raw.lit('null');
    const rows = await this.database.read
      .selectFrom('usage')
      .select(({ ref }) => [ref(column.id).as('id'), latestName.as('name')])
      .select(({ fn }) => USAGE_COUNTS.map((name) => fn.sum<number>(name).as(name)))
      .where('workspace_id', '=', workspaceId)
      .where((eb) => eb.between('day', from, to))
      .groupBy(column.id)
      .execute();
    const deployments = await this.deploymentNames(group_by === 'deployment' ? rows : []);
    const data = rows.map((row): UsageGroup => {
      const id = group_by === 'model' ? fromJson<string>(row.id ?? '') : row.id;
      const name = fromJson<string | null>(row.name) ?? deployments.get(id) ?? id;
      return { id, name, ...amountsOf(countsOf((count) => row[count])) };
    });
    const byId = (a: UsageGroup, b: UsageGroup): number => String(a.id).localeCompare(String(b.id));
    data.sort(
      (a, b) => (group_by === 'day' ? 0 : b.known_cost_microcents - a.known_cost_microcents) || byId(a, b),
    );
    const total = amountsOf(countsOf((count) => rows.reduce((sum, row) => sum + row[count], 0)));
    return { type: 'usage_report', group_by, from, to, data, total };
  }

  private async deploymentNames(groups: { id: string | null }[]): Promise<Map<string | null, string>> {
    const names = new Map<string | null, string>();
    const deployments = this.database.read.selectFrom('deployments').select(['id', 'body']);
    for (const ids of inBatches(groups.flatMap(({ id }) => id ?? [])))
      for (const { id, body } of await deployments.where('id', 'in', ids).execute())
        names.set(id, fromJson<{ name: string }>(body).name);
    return names;
  }
}
