// `cuttle sessions workflow`: one run, with its phases, its threads and its script.

import type Anthropic from '@anthropic-ai/sdk';
import {
  costsByThread,
  describeAgents,
  type RunProgress,
  type RunThread,
  threadsByPhase,
} from '../../session/state/workflow-progress.js';
import type { RequestUsage, TimelinePage } from '../../wire/timeline.js';
import { findNamed, noneNamed } from '../client/lists.js';
import { type Column, printTable } from '../client/table.js';
import { out, printJson } from '../client/terminal.js';
import { describeRun, workflowsOf } from '../client/workflow-lines.js';
import { EXIT, Failure } from '../exit.js';
import { safe, safeLine } from '../safe-text.js';
import { openSession } from './lookup.js';

export async function workflow(
  given: string,
  wanted: string | undefined,
  { json }: { json?: boolean },
): Promise<void> {
  const { client, session } = await openSession(given);
  const { runs } = await workflowsOf(client, session.id);
  const run = wanted === undefined ? runs.at(-1) : findNamed(runs, 'workflow run', wanted);
  if (!run)
    throw wanted === undefined
      ? new Failure(`The session ${session.id} has had no workflow run.`, EXIT.notFound)
      : noneNamed('workflow run of this session', wanted);
  const costs = costsByThread(await requestsOf(client, session.id));
  const costOf = ({ id }: RunThread): number | null => costs.get(id) ?? null;
  if (json)
    printJson({ ...run, threads: run.threads.map((thread) => ({ ...thread, cost: costOf(thread) })) });
  else printRun(run, costOf);
}

async function requestsOf(client: Anthropic, sessionId: string): Promise<RequestUsage[]> {
  const requests: RequestUsage[] = [];
  for (let from = 0; ; ) {
    const page = await client.get<TimelinePage>(`/v1/sessions/${sessionId}/timeline`, { query: { from } });
    requests.push(...page.requests);
    if (!page.has_more) return requests;
    from = page.to;
  }
}

function printRun(run: RunProgress, costOf: (thread: RunThread) => number | null): void {
  out.line(`${out.paint('bold', safeLine(run.name))} ${out.paint('dim', safeLine(run.id))}`);
  if (run.description) out.line(safeLine(run.description));
  out.line(safeLine(describeRun(run)));
  for (const reason of new Set(run.refusals)) out.line(out.paint('yellow', safeLine(reason)));

  const columns: Column<RunThread>[] = [
    { title: 'Thread', text: ({ id }) => id },
    { title: 'Label', text: ({ label }) => label, shrinks: true },
    { title: 'State', text: ({ state }) => state, style: ({ error }) => (error ? 'red' : undefined) },
    { title: 'Cost', text: (thread) => inDollars(costOf(thread)) },
  ];
  const error: Column<RunThread> = { title: 'Error', text: (thread) => thread.error ?? '', shrinks: true };
  for (const { phase, threads } of threadsByPhase(run)) {
    heading(
      `${phase ? `Phase ${phase.name} · ${phase.state}` : 'No phase'} · ${describeAgents({ threads })}`,
    );
    if (threads.length > 0)
      printTable(threads.some((each) => each.error) ? [...columns, error] : columns, threads);
  }

  heading('Script');
  printScript(run);
  const ending = run.error?.message ?? run.returned;
  if (ending === undefined) return;
  heading(run.error ? 'Why it ended' : 'Returned');
  out.line(safe(ending));
}

function printScript({ script, error }: RunProgress): void {
  const lines = safe(script).trimEnd().split('\n');
  for (const [index, line] of lines.entries()) {
    const number = String(index + 1).padStart(String(lines.length).length);
    const isFaulty = index + 1 === error?.line;
    out.line(isFaulty ? out.paint('red', `> ${number}  ${line}`) : `  ${out.paint('dim', number)}  ${line}`);
  }
}

function heading(text: string): void {
  out.line(`\n${out.paint('bold', safeLine(text))}`);
}

/** One agent often costs less than a cent. */
function inDollars(cents: number | null): string {
  return cents === null ? '' : `$${(cents / 100).toFixed(4)}`;
}
