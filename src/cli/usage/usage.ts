import { MICROCENTS, money } from '../../wire/spend-limits.js';
import type { Grouping, UsageAmounts, UsageGroup, UsageReport } from '../../wire/usage.js';
import { connect } from '../client/connection.js';
import { count, dollars } from '../client/format.js';
import { idOf } from '../client/lists.js';
import { type Column, printTable } from '../client/table.js';
import { err, out, printJson } from '../client/terminal.js';
import { safe } from '../safe-text.js';

interface Flags {
  by: Grouping;
  from?: string;
  to?: string;
  workspace?: string;
  csv?: boolean;
  json?: boolean;
}

const TOKENS = [
  ['input', 'input_tokens'],
  ['output', 'output_tokens'],
  ['cache read', 'cache_read_input_tokens'],
  ['cache write', 'cache_creation_input_tokens'],
] as const;

export async function showUsage({ by, from, to, workspace, csv, json }: Flags): Promise<void> {
  const { client } = await connect();
  const query = {
    group_by: by,
    from,
    to,
    workspace_id: workspace && (await idOf(client, 'workspace', workspace)),
  };
  if (csv) {
    const text = await client.get<string>('/v1/usage/csv', { query });
    return out.write(out.isTerminal ? safe(text.replaceAll('\r\n', '\n')) : text);
  }
  const report = await client.get<UsageReport>('/v1/usage', { query });
  if (json) return printJson(report);
  const { data, total } = report;
  const period = `from ${report.from} to ${report.to}`;
  if (data.length === 0) return err.line(`Nothing was used ${period}.`);
  const tokens = TOKENS.map(
    ([title, field]): Column<UsageGroup> => ({
      title,
      text: (row) => row[field].toLocaleString('en-US', { useGrouping: out.isTerminal }),
    }),
  );
  printTable<UsageGroup>(
    [
      { title: by, text: ({ name }) => name ?? '(none)', shrinks: true },
      ...tokens,
      { title: 'cost', text: costOf },
    ],
    data,
  );
  err.line(`In all, ${period}: ${costOf(total)}`);
  if (!total.list_cost)
    err.line(
      `The cost of ${count(total.unpriced_tokens, 'token')} is unknown, since their models had no price.`,
    );
}

export function costOf({ list_cost, known_cost_microcents }: UsageAmounts): string {
  if (list_cost) return dollars(list_cost);
  const known = money(known_cost_microcents / MICROCENTS);
  return known.amount === '0' ? 'unknown' : `${dollars(known)} + unknown`;
}
