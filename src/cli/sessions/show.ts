import type Anthropic from '@anthropic-ai/sdk';
import { NotFoundError } from '@anthropic-ai/sdk';
import type { Actor } from '../../wire/actors.js';
import type { Authorship } from '../../wire/audit.js';
import type { Diagnosis } from '../../wire/diagnosis.js';
import type { PublicEvent } from '../../wire/events.js';
import type { SessionResource } from '../../wire/sessions.js';
import { ago, dollars, duration } from '../client/format.js';
import { listOf } from '../client/lists.js';
import { describePreparation, diagnosisOf } from '../client/preparations.js';
import { out, printJson } from '../client/terminal.js';
import { shownText, TranscriptPrinter } from '../client/transcript.js';
import { describeRun, workflowsOf } from '../client/workflow-lines.js';
import { safe, safeLine } from '../safe-text.js';
import { openSession } from './lookup.js';
import { describeStatus, describeWait } from './waits.js';

const CALLS = ['agent.tool_use', 'agent.mcp_tool_use', 'agent.custom_tool_use'];
/** Open calls are among a session's latest. */
const RECENT_CALLS = 200;

export async function show(given: string, { json }: { json?: boolean }): Promise<void> {
  const { client, session } = await openSession(given);
  const [diagnosis, { runs }, created_by] = await Promise.all([
    diagnosisOf(client, session.id),
    workflowsOf(client, session.id),
    creatorOf(client, session),
  ]);
  const workflow_runs = runs.map(({ id, name, state }) => ({ id, name, state }));
  if (json) return printJson({ ...session, created_by, diagnosis, workflow_runs });

  out.line(out.paint('bold', safeLine(session.title || session.id)));
  const ofRuns = runs.map((run): [string, string] => [
    'Workflow',
    `${run.name} (${run.id}): ${describeRun(run)}`,
  ]);
  for (const [label, value] of [...factsOf(session, diagnosis, created_by), ...ofRuns])
    if (value) out.line(`${out.paint('dim', label.padEnd(13))}${safeLine(value)}`);
  const [said] = await latest(client, session, ['agent.message'], 1);
  if (said?.type === 'agent.message')
    out.line(
      `\n${out.paint('dim', "The agent's last message")}\n${safe(shownText(said.content, '')).trimEnd()}`,
    );
}

async function creatorOf(client: Anthropic, { id }: SessionResource): Promise<Actor | null> {
  const { data } = await client
    .get<{ data: Authorship[] }>('/v1/authorship', { query: { resource_ids: id } })
    // An earlier server has no such route.
    .catch((error: unknown) => (error instanceof NotFoundError ? { data: [] } : Promise.reject(error)));
  return data[0]?.created_by ?? null;
}

export function describeTokens({ usage }: SessionResource): string {
  const written = usage.cache_creation;
  const tokens = {
    in: usage.input_tokens,
    out: usage.output_tokens,
    'read from the cache': usage.cache_read_input_tokens,
    'written to it': (written?.ephemeral_5m_input_tokens ?? 0) + (written?.ephemeral_1h_input_tokens ?? 0),
  };
  return Object.entries(tokens)
    .map(([kind, number = 0]) => `${number.toLocaleString('en-US')} ${kind}`)
    .join(', ');
}

function factsOf(
  session: SessionResource,
  diagnosis: Diagnosis,
  creator: Actor | null,
): [string, string | null | undefined][] {
  const { agent, usage, budget, stats } = session;
  const wait = describeWait(diagnosis);
  const limit = budget ? ` of a budget of ${dollars(budget.max_list_cost)}` : '';
  return [
    ['Id', session.id],
    ['Status', `${describeStatus(session, diagnosis.attention)}${wait ? `, waiting for ${wait.what}` : ''}`],
    ...preparationsIn(diagnosis).map((line): [string, string] => ['Sandbox', line]),
    ['Agent', `${agent.name} (${agent.id}, version ${agent.version})`],
    ['Model', agent.model.id],
    ['Environment', session.environment_id],
    ['Deployment', session.deployment_id],
    ['Trial of', session.trial_of],
    ['Async tools', session.async_tools.type === 'enabled' ? 'on' : null],
    ['Vaults', session.vault_ids.join(', ')],
    ['Private to', session.privacy?.owner.name],
    ...session.resources.map((resource): [string, string] => [
      'Resource',
      `${'url' in resource ? resource.url : resource.type.replace('_', ' ')} at ${resource.mount_path}`,
    ]),
    ['Created', `${ago(session.created_at)} (${session.created_at.replace(/\.\d+/, '')})`],
    ['Started by', creator && `${creator.name} (${creator.id})`],
    ['Active for', duration((stats.active_seconds ?? 0) * 1000)],
    ['Tokens', describeTokens(session)],
    ['Cost', usage.list_cost && `${dollars(usage.list_cost)}${limit}`],
    ...Object.entries(session.metadata).map(([key, value]): [string, string] => [
      'Metadata',
      `${key}: ${value}`,
    ]),
  ];
}

/** An earlier server's diagnosis has none. */
function preparationsIn({ preparing = [] }: Diagnosis): string[] {
  return preparing.map((step) => `${describePreparation(step)} (${durationSince(step.since)} so far)`);
}

function durationSince(time: string): string {
  return duration(Math.max(0, Date.now() - Date.parse(time)));
}

export async function why(given: string, { json }: { json?: boolean }): Promise<void> {
  const { client, session } = await openSession(given);
  const diagnosis = await diagnosisOf(client, session.id);
  if (json) return printJson(diagnosis);

  const { status, since, waiting_on: wait, errors } = diagnosis;
  const words = describeWait(diagnosis);
  const state = words
    ? `is ${status}, and has waited ${durationSince(since)} for ${words.what}`
    : `${session.archived_at ? 'was archived' : 'ended'} ${ago(since)}`;
  out.line(safeLine(`${session.id} ${state}.`));
  for (const line of preparationsIn(diagnosis)) out.line(line);
  if (wait?.session_thread_id) out.line(safeLine(`It is the thread ${wait.session_thread_id} that waits.`));
  if (wait?.retry_at)
    out.line(`The next try is in ${duration(Math.max(0, Date.parse(wait.retry_at) - Date.now()))}.`);

  const evidence = await evidenceFor(client, session, diagnosis);
  if (evidence.length > 0) out.line();
  const transcript = new TranscriptPrinter({ verbose: true });
  for (const event of evidence) transcript.show(event);
  const shown = evidence.flatMap((event) => (event.type === 'session.error' ? event.error.message : []));
  const faults = Object.entries(errors).flatMap(([part, error]) =>
    error && !shown.includes(error.message)
      ? safeLine(`The last error of the ${part}, ${ago(error.at)}: ${error.message}`)
      : [],
  );
  if (faults.length > 0) out.line(`\n${out.paint('yellow', faults.join('\n'))}`);
  const advice = words ? words.advice : `Go on from there with \`cuttle sessions fork ${session.id}\`.`;
  if (advice) out.line(`\n${safeLine(advice)}`);
}

/** The calls that are waited for, or the error that ended the last turn. */
async function evidenceFor(
  client: Anthropic,
  session: SessionResource,
  { waiting_on }: Diagnosis,
): Promise<PublicEvent[]> {
  const ids = waiting_on?.event_ids;
  if (ids)
    return (await latest(client, session, CALLS, RECENT_CALLS))
      .filter(({ id }) => ids.includes(id))
      .reverse();
  const [last] = await latest(
    client,
    session,
    ['session.error', 'agent.message', 'user.message', ...CALLS],
    1,
  );
  return last?.type === 'session.error' ? [last] : [];
}

function latest(
  client: Anthropic,
  { id }: SessionResource,
  types: string[],
  most: number,
): Promise<PublicEvent[]> {
  return listOf(client, `/v1/sessions/${id}/events`, { types, order: 'desc' }, most);
}
