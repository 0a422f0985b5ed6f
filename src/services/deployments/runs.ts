import { addAuditRecords } from '../../catalog/audit.js';
import { type Resources, unarchived } from '../../catalog/resources.js';
import type { Workspaces } from '../../catalog/workspaces.js';
import type { Caller } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import { notify } from '../../store/outbox.js';
import { readPage } from '../../store/pages.js';
import { fromJson } from '../../store/schema.js';
import type { Actor } from '../../wire/actors.js';
import { type CronSchedule, CronTimes } from '../../wire/cron.js';
import type { Deployment, DeploymentRun, RunError, RunListQuery } from '../../wire/deployments.js';
import { ApiError, invalid, notFound } from '../../wire/errors.js';
import { isId, newId } from '../../wire/ids.js';
import type { Page } from '../../wire/paging.js';
import { privateRefusal } from '../../wire/privacy.js';
import { atMillis, now, nowAfter, type Timestamp } from '../../wire/time.js';
import type { Sessions } from '../sessions/sessions.js';
import { deploymentsIn, nextRunAt, saveDeployment } from './rows.js';
import { type SavedDeployment, sessionRequest } from './saved.js';

/** Every time that is at most this late still runs, so a restart or a takeover loses none. */
const GRACE_MS = 10 * 60_000;

interface Parts {
  database: Database;
  sessions: Sessions;
  workspaces: Workspaces;
  /** Whether a person or a key may still work in the workspace. */
  hasAccess(workspaceId: string, actor: Actor): Promise<boolean>;
}

interface Attempt extends Caller {
  /** As it was read. The run commits only if it is still so. */
  saved: SavedDeployment;
  trigger: DeploymentRun['trigger_context'];
}

/** Undoes a run whose deployment has changed meanwhile, or whose time another node has run. */
class Overtaken extends Error {}

/** The runs of deployments. A run commits in one transaction with its session, and with the schedule's step forward. */
export class DeploymentRuns {
  private readonly deployments: Resources<SavedDeployment>;

  constructor(private readonly parts: Parts) {
    this.deployments = deploymentsIn(parts.database);
  }

  async get(workspaceId: string, id: string): Promise<DeploymentRun> {
    const row = isId(id) ? await this.rows(workspaceId).where('id', '=', id).executeTakeFirst() : undefined;
    if (!row) throw notFound('deployment run', id);
    return fromJson<DeploymentRun>(row.body);
  }

  async list(workspaceId: string, query: RunListQuery): Promise<Page<DeploymentRun>> {
    const { deployment_id, has_error, trigger_type } = query;
    let rows = this.rows(workspaceId);
    if (deployment_id !== undefined)
      rows = rows.where('deployment_id', '=', isId(deployment_id) ? deployment_id : '');
    if (has_error !== undefined) rows = rows.where('failed', '=', Number(has_error));
    if (trigger_type) rows = rows.where('trigger_type', '=', trigger_type);
    const { data, next_page } = await readPage('deployment_runs', rows, { ...query, include_archived: true });
    return { data: data.map(({ body }) => fromJson<DeploymentRun>(body)), next_page };
  }

  async runNow(caller: Caller, id: string): Promise<DeploymentRun> {
    const saved = unarchived('deployment', await this.deployments.get(caller.workspaceId, id));
    const run = await this.start({ ...caller, saved, trigger: { type: 'manual' } }).catch(unlessOvertaken);
    return run ?? this.runNow(caller, id);
  }

  /** Runs the time that is due, if one is. With an `error`, it records that and tries no session. */
  async runDue(workspaceId: string, id: string, error?: RunError): Promise<void> {
    const saved = await this.deployments.get(workspaceId, id);
    const { schedule, next_run_at } = saved;
    if (!schedule || next_run_at === null || Date.parse(next_run_at) > Date.now()) return;
    const trigger = { type: 'schedule', scheduled_at: timeToRun(schedule, next_run_at) } as const;
    const attempt = { workspaceId, saved, trigger };
    await (error ? this.fail(attempt, error) : this.start(attempt)).catch(unlessOvertaken);
  }

  private async start(attempt: Attempt): Promise<DeploymentRun> {
    const { sessions, workspaces } = this.parts;
    const { workspaceId, saved } = attempt;
    const begun = runOf(attempt);
    const actor = { type: 'deployment', id: saved.id, name: saved.name } as const;
    const receipt = async (sql: Sql, _: unknown, session_id = ''): Promise<void> => {
      await this.record(sql, attempt, { ...begun, session_id });
      const entry = { action: 'session_created', resource: { type: 'session', id: session_id }, session_id };
      await addAuditRecords(sql, { workspaceId, actor, via: 'deployment' }, [entry]);
    };
    try {
      if ((await workspaces.managed(workspaceId)).archived_at !== null)
        throw invalid(`The workspace ${workspaceId} is archived.`).because('workspace archived');
      const { mandate } = saved;
      const payer = attempt.payer ?? saved.payer ?? { actor, keyIds: [] };
      if (mandate && !(await this.parts.hasAccess(workspaceId, mandate.privacy.owner)))
        throw privateRefusal(mandate.privacy, 'who has no access to this workspace any more.').because(
          'vault private',
        );
      const session = await sessions.create(
        { workspaceId, actor, payer, receipt, mandate },
        sessionRequest(saved),
        saved.id,
      );
      return { ...begun, session_id: session.id };
    } catch (error) {
      if (error instanceof ApiError && error.status < 500) return this.fail(attempt, runErrorOf(error));
      throw error;
    }
  }

  private async fail(attempt: Attempt, error: RunError): Promise<DeploymentRun> {
    const run = { ...runOf(attempt), error };
    await this.parts.database.write((sql) => this.record(sql, attempt, run));
    return run;
  }

  private async record(
    sql: Sql,
    { workspaceId, receipt, saved }: Attempt,
    run: DeploymentRun,
  ): Promise<void> {
    const { trigger_context: trigger } = run;
    const scheduled_at = trigger.type === 'schedule' ? trigger.scheduled_at : null;
    const current = await this.deployments.get(workspaceId, saved.id, sql);
    if (current.updated_at !== saved.updated_at) throw new Overtaken();
    if (scheduled_at !== null && current.next_run_at !== saved.next_run_at) throw new Overtaken();
    await sql
      .insertInto('deployment_runs')
      .values({
        id: run.id,
        workspace_id: workspaceId,
        created_at: run.created_at,
        deployment_id: saved.id,
        trigger_type: trigger.type,
        scheduled_at,
        failed: Number(run.error !== null),
        body: JSON.stringify(run),
      })
      .execute();
    if (scheduled_at !== null) await advance(sql, workspaceId, current, run, Date.parse(scheduled_at));
    await receipt?.(sql, run);
  }

  private rows(workspaceId: string) {
    const { read } = this.parts.database;
    return read.selectFrom('deployment_runs').selectAll().where('workspace_id', '=', workspaceId);
  }
}

/** After an outage, the times within the grace run. If there is none, the last one that was missed does. */
function timeToRun(schedule: CronSchedule, next: Timestamp): Timestamp {
  const [due, present] = [Date.parse(next), Date.now()];
  if (present - due <= GRACE_MS) return next;
  const times = new CronTimes(schedule);
  return atMillis(Math.min(times.firstAfter(present - GRACE_MS), times.lastBetween(due, present)));
}

function runOf({ saved, trigger }: Attempt): DeploymentRun {
  return {
    type: 'deployment_run',
    id: newId('drun'),
    deployment_id: saved.id,
    agent: saved.agent,
    trigger_context: trigger,
    session_id: null,
    error: null,
    created_at: now(),
  };
}

/** Moves a schedule past the time that has run, or pauses it. */
async function advance(
  sql: Sql,
  workspaceId: string,
  saved: SavedDeployment,
  { id, error, created_at }: DeploymentRun,
  time: number,
): Promise<void> {
  for (const stage of ['started', error ? 'failed' : 'succeeded'] as const)
    await notify(sql, workspaceId, { type: `deployment_run.${stage}`, id, deployment_run_id: id });
  const paused_reason = error && pauseFor(error);
  const after = { ...saved, last_run_at: created_at, paused_reason };
  if (paused_reason) after.updated_at = nowAfter(saved.updated_at);
  after.next_run_at = await nextRunAt(sql, after, time);
  await saveDeployment(sql, workspaceId, after, paused_reason ? 'paused' : undefined);
}

function unlessOvertaken(error: unknown): undefined {
  if (!(error instanceof Overtaken)) throw error;
}

const BY_REASON: Record<string, RunError['type']> = {
  'agent archived': 'agent_archived_error',
  'environment archived': 'environment_archived_error',
  'environment missing': 'environment_not_found_error',
  'file missing': 'file_not_found_error',
  'mcp host blocked': 'mcp_egress_blocked_error',
  'memory store archived': 'memory_store_archived_error',
  'resource not mountable': 'self_hosted_resources_unsupported_error',
  'skill missing': 'skill_not_found_error',
  'vault archived': 'vault_archived_error',
  'vault missing': 'vault_not_found_error',
  'vault private': 'vault_not_found_error',
  'workspace archived': 'workspace_archived_error',
};

/** What a run records of its session's refusal. */
function runErrorOf({ reason = '', status, message }: ApiError): RunError {
  const otherwise = status === 404 ? 'session_resource_not_found_error' : 'session_creation_rejected_error';
  return { type: BY_REASON[reason] ?? otherwise, message };
}

function pauseFor({ type }: RunError): Deployment['paused_reason'] {
  if (type === 'session_creation_rejected_error' || type === 'session_rate_limited_error') return null;
  return { type: 'error', error: { type } };
}
