// The commands under `cuttle evals`.

import type Anthropic from '@anthropic-ai/sdk';
import type { Eval, EvalRun, SavedCase } from '../../wire/evals.js';
import { isId } from '../../wire/ids.js';
import { totalTokens } from '../../wire/tokens.js';
import { rubricOf } from '../agent/start.js';
import { connect } from '../client/connection.js';
import { ago, count, duration } from '../client/format.js';
import { idempotent, listOf } from '../client/lists.js';
import { printTable } from '../client/table.js';
import { err, out, printJson } from '../client/terminal.js';
import { EXIT, exitOnSignals, Failure } from '../exit.js';
import { type RemovalFlags, removeAt } from '../resources/removal.js';
import { safe, safeLine } from '../safe-text.js';
import { eventAt, openSession } from '../sessions/lookup.js';
import { costOf } from '../usage/usage.js';
import { deliver, prepareJunit, type ReportFlags, requireSuccess } from './outcome.js';
import { STATUSES } from './report.js';
import { untilEnded } from './watch.js';

const EVALS = '/v1/evals';

interface RunFlags {
  case?: string;
  variant?: string;
  status?: EvalRun['status'][];
  verbose?: boolean;
  json?: boolean;
}

interface SaveFlags {
  at?: string;
  prompt?: string;
  check?: string;
  rubric?: string;
  json?: boolean;
}

export async function list({ limit, json }: { limit: number; json?: boolean }): Promise<void> {
  const { client } = await connect({ start: 'again' });
  const evals = await listOf<Eval>(client, EVALS, {}, limit);
  if (json) return printJson(evals);
  if (evals.length === 0) return err.line('There is no eval.');
  printTable<Eval>(
    [
      { title: 'id', text: ({ id }) => id },
      { title: 'name', text: ({ name }) => name ?? '', shrinks: true },
      { title: 'status', text: ({ status }) => (out.isTerminal ? STATUSES[status] : status) },
      { title: 'runs', text: ({ progress }) => `${progress.ended}/${progress.total}` },
      { title: 'cost', text: ({ usage }) => costOf(usage) },
      {
        title: 'created',
        text: ({ created_at }) => (out.isTerminal ? ago(created_at) : created_at),
        style: () => 'dim',
      },
    ],
    evals,
  );
}

/** Ctrl-C ends only the watching. */
export async function show(given: string, flags: ReportFlags & { follow?: boolean }): Promise<void> {
  exitOnSignals();
  prepareJunit(flags);
  const { client, found } = await openEval(given);
  const result = flags.follow ? await untilEnded(client, found) : found;
  await deliver(client, result, flags);
  if (flags.follow || flags.threshold !== undefined) requireSuccess(result, flags.threshold);
}

export async function runs(given: string, { status, verbose, json, ...names }: RunFlags): Promise<void> {
  const { client, found } = await openEval(given);
  const all = await listOf<EvalRun>(client, `${EVALS}/${found.id}/runs`, { ...names, statuses: status });
  if (json) return printJson(all);
  if (all.length === 0) return err.line('It has no such run.');
  if (verbose) return all.forEach(printRun);
  printTable<EvalRun>(
    [
      { title: 'session', text: ({ session_id }) => session_id ?? '-' },
      { title: 'case', text: (run) => run.case, shrinks: true },
      { title: 'variant', text: ({ variant }) => variant, shrinks: true },
      { title: 'attempt', text: ({ attempt }) => String(attempt) },
      { title: 'status', text: (run) => run.status },
    ],
    all,
  );
}

function printRun(run: EvalRun): void {
  const used = [
    count(run.steps, 'step'),
    count(totalTokens(run.usage), 'token'),
    duration(run.seconds * 1000),
  ];
  const limit = run.stopped_by ? [`stopped by ${run.stopped_by}`] : [];
  out.line(
    out.paint('bold', safeLine(`${run.case} · ${run.variant} · attempt ${run.attempt}: ${run.status}`)),
  );
  if (run.session_id) out.line(`  ${safeLine([run.session_id, ...used, ...limit].join(' · '))}`);
  if (run.reason) out.line(`  ${safeLine(run.reason)}`);
  if (run.output?.trim()) out.line(safe(run.output.trimEnd()).replace(/^/gm, '  │ '));
}

export async function cancel(given: string, { json }: { json?: boolean }): Promise<void> {
  const { client, found } = await openEval(given);
  const answer = await client.post<Eval>(`${EVALS}/${found.id}/cancel`, idempotent());
  if (json) printJson(answer);
  else
    err.line(
      safeLine(
        found.status === 'running'
          ? `Canceled the eval ${found.id}.`
          : `The eval ${found.id} had ended already.`,
      ),
    );
}

export async function remove(given: string, flags: RemovalFlags): Promise<void> {
  const { client, found } = await openEval(given);
  const target = { path: `${EVALS}/${found.id}`, subject: `the eval ${found.id}` };
  await removeAt(client, { ...target, removal: 'delete', effect: 'Its sessions go with it.' }, flags);
}

export async function save(
  given: string,
  name: string,
  { at, prompt, check, json, ...flags }: SaveFlags,
): Promise<void> {
  const rubric = flags.rubric === undefined ? undefined : rubricOf(flags.rubric);
  const { client, session } = await openSession(given);
  const from = { session: session.id, event: at && (await eventAt(client, session.id, at, '--at')) };
  const body = { name, from, prompt, check, rubric };
  const saved = await client.post<SavedCase>('/v1/eval_cases', { body, ...idempotent() });
  if (json) return printJson(saved);
  out.line(safeLine(saved.id));
  err.line(
    safeLine(`To use it, add this to an eval's cases: { name: ${JSON.stringify(name)}, saved: ${saved.id} }`),
  );
}

async function openEval(given: string): Promise<{ client: Anthropic; found: Eval }> {
  if (given !== 'last' && !isId(given))
    throw new Failure('Name an eval by its id, as `cuttle evals list` shows it, or as "last".', EXIT.usage);
  const { client } = await connect({ start: 'again' });
  const [found] =
    given === 'last'
      ? await listOf<Eval>(client, EVALS, {}, 1)
      : [await client.get<Eval>(`${EVALS}/${given}`)];
  if (!found) throw new Failure('There is no eval yet. Start one with `cuttle eval`.', EXIT.notFound);
  return { client, found };
}
