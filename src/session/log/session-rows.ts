import { sql as raw, type SqlBool } from 'kysely';
import { LRUCache } from 'lru-cache';
import { blindWrite } from '../../store/blind-writes.js';
import type { Sql } from '../../store/database.js';
import { foremostOf, limitsOn } from '../../store/limit-rows.js';
import { notify } from '../../store/outbox.js';
import { fromJson, type SessionRow } from '../../store/schema.js';
import type { AttachedStore } from '../../wire/memory.js';
import { now } from '../../wire/time.js';
import type { Draft, Intake } from '../rules/draft.js';
import type { InboxEntry, SessionDefinition, SessionHead } from '../session.js';
import { attentionOf } from '../state/attention.js';
import type { SessionState } from '../state/state.js';
import { workflowDeadline } from '../state/workflow-state.js';
import { accountOf } from './charges.js';
import { insertEvents } from './event-rows.js';
import { saveInbox } from './inbox-rows.js';
import { savePastDefinition, saveSnapshots } from './snapshots.js';
import { webhooksOf } from './webhooks.js';
import { keepOffered } from './work-items.js';

/** In characters of JSON. */
const CAPACITY = 1024 * 1024;

/**
 * A JSON column of the sessions that changed last, so that the changes of a turn do not each parse it again.
 * A value is given out only for the very text that it was made from, so none goes stale. Nobody may change one.
 */
class ParsedColumn<Value> {
  private readonly bySession = new LRUCache<string, { text: string; value: Value }>({
    maxSize: CAPACITY,
    sizeCalculation: ({ text }) => text.length,
  });

  read(sessionId: string, text: string): Value {
    const known = this.bySession.get(sessionId);
    if (known?.text === text) return known.value;
    const value = fromJson<Value>(text);
    this.bySession.set(sessionId, { text, value });
    return value;
  }

  write(sessionId: string, value: Value): string {
    const text = JSON.stringify(value);
    this.bySession.set(sessionId, { text, value });
    return text;
  }
}

const [definitions, states] = [new ParsedColumn<SessionDefinition>(), new ParsedColumn<SessionState>()];

/** With `isShared`, its definition and state may be the very objects that another caller has. */
export function headOf(row: SessionRow, inbox: InboxEntry[] = [], isShared = false): SessionHead {
  return {
    id: row.id,
    workspaceId: row.workspace_id,
    createdAt: row.created_at,
    epoch: row.epoch,
    holder: row.holder ?? undefined,
    tailStart: row.tail_start,
    definition: isShared ? definitions.read(row.id, row.body) : fromJson(row.body),
    state: isShared ? states.read(row.id, row.state) : fromJson(row.state),
    inbox,
    limit: row.spend_limit === null ? undefined : fromJson(row.spend_limit),
  };
}

export function intakeOf({
  inbox_next,
  last_send,
  answered_send,
}: Pick<SessionRow, 'inbox_next' | 'last_send' | 'answered_send'>): Intake {
  return {
    nextInboxNumber: inbox_next,
    lastSend: fromJson(last_send ?? 'null'),
    answeredSend: answered_send,
  };
}

/** Whether a session's workspace has any monthly limit. It is asked along with the row, so that having none costs no query. */
export const HAS_LIMITS = raw<SqlBool>`exists (
  select 1 from spend_limits where spend_limits.workspace_id = sessions.workspace_id
)`.as('has_limits');

/** Likewise for webhooks. */
export const HAS_ENDPOINTS = raw<SqlBool>`exists (
  select 1 from webhook_endpoints where webhook_endpoints.workspace_id = sessions.workspace_id
)`.as('has_endpoints');

export type OpenedRow = SessionRow & { has_limits: SqlBool; has_endpoints: SqlBool };

export async function insertSession(sql: Sql, draft: Draft): Promise<void> {
  const { base, definition } = draft;
  const { has_limits, has_endpoints } = await sql
    .insertInto('sessions')
    .values({
      id: base.id,
      workspace_id: base.workspaceId,
      created_at: base.createdAt,
      agent_id: definition.agent.id,
      agent_version: definition.agent.version,
      deployment_id: definition.deploymentId,
      trial_of: definition.trialOf,
      tail_start: base.tailStart,
      status: draft.state.status,
      attention: attentionOf(draft),
      index_due: 'changed',
      ...placeOf(draft),
      body: JSON.stringify(definition),
      ...progressOf(draft),
    })
    .returning([HAS_LIMITS, HAS_ENDPOINTS])
    .executeTakeFirstOrThrow();
  if (has_limits) {
    draft.meet(foremostOf(await limitsOn(sql, accountOf(draft.head))));
    await updateRow(sql, { id: base.id, ...limitOf(draft) });
  }
  await insertAttachments(sql, base, definition.hands[0].recipe.memoryStores);
  await saveEvents(sql, draft, has_endpoints);
  await keepOffered(sql, draft);
}

export const updateRow = blindWrite(
  'sessions',
  (sql, { id, ...columns }: Pick<SessionRow, 'id'> & Partial<SessionRow>) =>
    sql.updateTable('sessions').set(columns).where('id', '=', id),
);

/** Gives the row as it then stands. */
export async function updateSession(sql: Sql, draft: Draft, row: OpenedRow): Promise<OpenedRow> {
  const { base, definition, state } = draft;
  const [attention, workflow_deadline] = [attentionOf(draft), workflowDeadline(state)];
  const columns: Partial<SessionRow> = {
    ...progressOf(draft),
    ...(definition !== base.definition && { body: definitions.write(base.id, definition) }),
    // Setting one of these, even to what it is, rewrites a page of its index.
    ...(state.status !== base.state.status && { status: state.status }),
    ...(draft.epoch !== base.epoch && placeOf(draft)),
    ...(attention !== row.attention && { attention }),
    ...(workflow_deadline !== row.workflow_deadline && { workflow_deadline }),
    ...(draft.limit !== base.limit && limitOf(draft)),
    ...(row.index_due !== 'changed' && { index_due: 'changed' }),
  };
  await updateRow(sql, { id: base.id, ...columns });
  await savePastDefinition(sql, draft);
  await saveEvents(sql, draft, row.has_endpoints);
  await keepOffered(sql, draft);
  return { ...row, ...columns };
}

function placeOf({ holder }: Draft): Pick<SessionRow, 'holder' | 'waiting_since'> {
  return { holder: holder ?? null, waiting_since: now() };
}

/** A limit that has just been reached is due at once, since whoever raises it meanwhile cannot see this row yet. */
function limitOf({ limit }: Draft): Pick<SessionRow, 'spend_limit' | 'limit_due'> {
  return { spend_limit: limit ? JSON.stringify(limit) : null, limit_due: limit?.is_reached ? now() : null };
}

function progressOf({ base, state, epoch, inbox, nextInboxNumber, lastSend }: Draft) {
  return {
    epoch,
    length: state.length,
    state: states.write(base.id, state),
    archived_at: state.archivedAt,
    inbox_size: inbox.length,
    inbox_next: nextInboxNumber,
    last_send: JSON.stringify(lastSend),
  };
}

async function saveEvents(sql: Sql, draft: Draft, hasEndpoints: SqlBool): Promise<void> {
  const { base, appended } = draft;
  await insertEvents(sql, base, appended);
  await saveSnapshots(sql, draft);
  if (hasEndpoints) await notify(sql, base.workspaceId, ...webhooksOf(draft));
  await saveInbox(sql, draft);
}

/** Indexes a new session by its stores. */
async function insertAttachments(
  sql: Sql,
  { id, workspaceId, createdAt }: Pick<SessionHead, 'id' | 'workspaceId' | 'createdAt'>,
  stores: AttachedStore[] = [],
): Promise<void> {
  const session = { workspace_id: workspaceId, session_id: id, session_created_at: createdAt };
  const rows = stores.map(({ memory_store_id, access }) => ({
    ...session,
    store_id: memory_store_id,
    access,
  }));
  if (rows.length > 0) await sql.insertInto('session_memory_stores').values(rows).execute();
}
