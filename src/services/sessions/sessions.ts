import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { patched } from '../../catalog/resources.js';
import type { SecretWriter } from '../../catalog/secret-writer.js';
import { checkCanRead } from '../../catalog/skills/pins.js';
import type { HandRecords } from '../../hands/hand-records.js';
import type { Indexer } from '../../session/listing/indexer.js';
import type { SessionLog, Wake } from '../../session/log/log.js';
import { headOf } from '../../session/log/session-rows.js';
import type { Draft } from '../../session/rules/draft.js';
import { receive } from '../../session/rules/input.js';
import { liftLimit, requireUnderLimit } from '../../session/rules/limits.js';
import { openToWorkers, resumeIfFunded } from '../../session/rules/turns.js';
import { archiveSession, requireNoWorkflow } from '../../session/rules/workflows.js';
import type { SessionHead } from '../../session/session.js';
import { nextBudget, notLimitable, type Pricing, unpricedModel } from '../../session/state/budget.js';
import { toResource } from '../../session/state/resource.js';
import { hasWork, type SessionState } from '../../session/state/state.js';
import { type Caller, rehearse } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import type { TwoWayPage } from '../../store/pages.js';
import { type Actor, SYSTEM_ACTOR } from '../../wire/actors.js';
import type { Diagnosis } from '../../wire/diagnosis.js';
import { ifFound, invalid } from '../../wire/errors.js';
import { patchMetadata } from '../../wire/metadata.js';
import type { Privacy } from '../../wire/privacy.js';
import type {
  AttentionCounts,
  SessionCreate,
  SessionFork,
  SessionListQuery,
  SessionResource,
  SessionUpdate,
} from '../../wire/sessions.js';
import type { Payer } from '../../wire/spend-limits.js';
import { checkServers } from '../../wire/tools.js';
import { fork } from '../fork/fork.js';
import { resumeFork } from '../fork/opening.js';
import { type AssumedResources, checkMcpHosts, defineSession, type SessionCatalog } from './definition.js';
import { requireFilled, withFileContents } from './file-sources.js';
import { type Mandate, mandateFor, requireWithin } from './mandate.js';
import { checkMountable } from './memory-stores.js';
import { copyTokens, deploymentTokens, sealTokens } from './repository-tokens.js';
import { countAttention, needsListings, readSessions, searchSessions } from './session-list.js';
import { type Trial, withTrialOf } from './trials.js';
import { saveUploads } from './uploads.js';

interface ListedSession extends SessionResource {
  diagnosis?: Diagnosis;
}

interface Creator extends Caller {
  mandate?: Mandate;
  /** Makes the session a trial of this eval. No route takes it from a client. */
  trialOf?: string;
}

interface Parts extends SessionCatalog {
  database: Database;
  log: SessionLog;
  indexer: Indexer;
  secrets: SecretWriter;
  hands: HandRecords;
  /** Whether a `cuttle worker` serves the environment now. */
  hasOwnWorker(environmentId: string): boolean;
  workerMountsMemory(environmentId: string): boolean;
  diagnose(head: SessionHead): Promise<Diagnosis>;
  wake: Wake;
}

/** What clients can do with sessions. */
export class Sessions {
  /** The ids of sessions that hold no private vault. That never changes, so a change to one need not look it up. */
  private readonly shared = new LRUCache<string, true>({ max: 10_000 });

  constructor(private readonly parts: Parts) {}

  async create(
    { workspaceId, actor = SYSTEM_ACTOR, payer, receipt, mandate, trialOf }: Creator,
    params: SessionCreate,
    deploymentId?: string,
    assumed?: AssumedResources,
  ): Promise<SessionResource> {
    const { log, secrets, hands, wake } = this.parts;
    const attacher = { workspaceId, actor: mandate?.privacy.owner ?? actor };
    const { definition: asked, tokens, uploads } = await defineSession(this.parts, attacher, params, assumed);
    const definition = withTrialOf(asked, trialOf);
    if (mandate) requireWithin(mandate, definition);
    definition.deploymentId = deploymentId;
    definition.createdBy = actor;
    definition.payer = payer;
    const hasOwnWorker = this.parts.hasOwnWorker(params.environment_id);
    checkMountable(
      definition.hands[0].recipe,
      hasOwnWorker && !this.parts.workerMountsMemory(params.environment_id),
    );
    const events = await withFileContents(
      this.parts.files,
      workspaceId,
      params.initial_events ?? [],
      'initial_events',
    );
    // Otherwise every run would start a session whose first turn fails.
    if (deploymentId) requireFilled(events);
    const begin = (draft: Draft): SessionResource => {
      if (!hasOwnWorker) openToWorkers(draft);
      receive(draft, events, [], actor);
      return toResource(draft.head);
    };
    const commit = await log.create({ workspaceId, definition }, begin, async (sql, { head, result }) => {
      const unpriced = head.limit && unpricedModel(this.parts.config, definition.agent);
      if (head.limit && unpriced) throw notLimitable(head.limit, unpriced);
      // A rehearsal has no payer, so a deployment can be saved at a limit.
      if (payer && hasWork(head.state)) requireUnderLimit(head.limit);
      const [main] = definition.hands;
      await hands.add(sql, head, main);
      await saveUploads(sql, this.parts.files, head, uploads);
      await sealTokens(sql, secrets, workspaceId, main, tokens);
      if (deploymentId)
        await copyTokens(sql, secrets, workspaceId, main, deploymentTokens(deploymentId, params.resources));
      await receipt?.(sql, result, head.id);
    });
    if (!definition.privacy) this.shared.set(commit.head.id, true);
    if (hasWork(commit.head.state)) wake(commit.head.id, { ...commit, durable: Promise.resolve() });
    return commit.result;
  }

  /** Refuses whatever `create` would, by undoing one just before its commit. */
  async rehearse(
    { workspaceId, actor }: Caller,
    params: SessionCreate,
    deploymentId: string,
    assumed?: AssumedResources,
  ): Promise<void> {
    await rehearse(workspaceId, (caller) => this.create({ ...caller, actor }, params, deploymentId, assumed));
  }

  /** What lets a deployment make this request later, if it names a private vault. */
  async mandate(caller: Caller, params: SessionCreate): Promise<Mandate | undefined> {
    const { vaults } = this.parts;
    const named = await Promise.all(
      (params.vault_ids ?? []).map((id) => ifFound(vaults.get(caller.workspaceId, id))),
    );
    if (!named.some((vault) => vault?.private)) return undefined;
    return mandateFor((await defineSession(this.parts, caller, params)).definition);
  }

  async privacyOf(workspaceId: string, id: string): Promise<Privacy | undefined> {
    if (this.shared.get(id)) return undefined;
    const { privacy } = (await this.parts.log.getHead(id, { workspaceId })).definition;
    if (!privacy) this.shared.set(id, true);
    return privacy;
  }

  async fork(caller: Caller, id: string, params: SessionFork, trial?: Trial): Promise<SessionResource> {
    const session = await fork(this.parts, caller, id, params, trial);
    await this.parts.files.listOutputs(caller.workspaceId, session.id);
    return session;
  }

  async get(workspaceId: string, id: string): Promise<SessionResource> {
    return toResource(await this.parts.log.getHead(id, { workspaceId }));
  }

  async list(workspaceId: string, query: SessionListQuery): Promise<TwoWayPage<ListedSession>> {
    const { database, indexer } = this.parts;
    const isSearch = needsListings(query);
    const isBehind = isSearch && !(await indexer.catchUp(workspaceId));
    const page = await (isSearch ? searchSessions : readSessions)(database.read, workspaceId, query);
    const shown = async (head: SessionHead): Promise<ListedSession> => ({
      ...toResource(head),
      ...(query.include && { diagnosis: await this.parts.diagnose(head) }),
    });
    const data = await Promise.all(page.data.map((row) => shown(headOf(row))));
    return { ...page, data, ...(isBehind && { is_indexing: true }) };
  }

  countAttention(workspaceId: string): Promise<AttentionCounts> {
    return countAttention(this.parts.database.read, workspaceId);
  }

  async diagnose(workspaceId: string, id: string): Promise<Diagnosis> {
    return this.parts.diagnose(await this.parts.log.getHead(id, { workspaceId }));
  }

  async update(caller: Caller, id: string, params: SessionUpdate): Promise<SessionResource> {
    const session = await this.change(caller, id, (draft) =>
      applyUpdate(draft, params, this.parts.config, caller.actor),
    );
    if (hasWork(session)) this.parts.wake(id);
    return session;
  }

  async archive(caller: Caller, id: string): Promise<SessionResource> {
    const session = await this.change(caller, id, (draft) => {
      requireStopped(draft.state, 'archived');
      if (draft.state.archivedAt === null) archiveSession(draft);
    });
    const { definition } = await this.parts.log.getHead(id, { workspaceId: caller.workspaceId });
    await this.parts.hands.ends.rest(definition.hands);
    return session;
  }

  /** `confirm` runs in the transaction, once the session is locked. If it throws, the session stays. */
  async delete(
    workspaceId: string,
    id: string,
    confirm?: (sql: Sql) => Promise<void>,
  ): Promise<{ id: string; type: 'session_deleted' }> {
    const { log, secrets, hands } = this.parts;
    let released: string[] = [];
    await log.delete(id, { workspaceId }, async (sql, head) => {
      await confirm?.(sql);
      requireStopped(head.state, 'deleted');
      await this.parts.files.eraseScope(sql, id);
      released = await hands.release(sql, id);
      for (const handId of released) await secrets.erase(sql, { workspaceId, id: handId });
    });
    await hands.ends.destroy(released);
    return { id, type: 'session_deleted' };
  }

  async wake(caller: Caller, id: string): Promise<SessionResource> {
    const resume = (draft: Draft): void => {
      liftLimit(draft);
      requireUnderLimit(draft.limit);
      resumeFork(draft);
    };
    const session = await this.change(caller, id, resume, caller.payer);
    this.parts.wake(id);
    return session;
  }

  /** Commits a change whose answer is the session as it then stands. */
  private async change(
    caller: Caller,
    id: string,
    decide: (draft: Draft) => void,
    payer?: Payer,
  ): Promise<SessionResource> {
    const answer = (draft: Draft): SessionResource => {
      decide(draft);
      return toResource(draft.head);
    };
    const { workspaceId, receipt } = caller;
    const commit = await this.parts.log.commit(id, answer, { workspaceId, payer }, async (sql, { result }) =>
      receipt?.(sql, result, id),
    );
    return commit.result;
  }
}

function applyUpdate(draft: Draft, params: SessionUpdate, pricing: Pricing, actor: Actor | undefined): void {
  draft.requireOpen();
  if (params.agent)
    requireNoWorkflow(
      draft.state,
      "the session's tools cannot change. Wait for its end, or ask the agent to stop it.",
    );
  if (params.agent) requireStopped(draft.state, 'given other tools');

  const before = draft.definition;
  const title = patched(before.title, params.title, null);
  const metadata = patchMetadata(before.metadata, params.metadata);
  const agent = checkServers({
    ...before.agent,
    tools: patched(before.agent.tools, params.agent?.tools, []),
    mcp_servers: patched(before.agent.mcp_servers, params.agent?.mcp_servers, []),
  });
  checkCanRead(agent);
  const budget =
    params.budget === undefined && !params.agent
      ? before.budget
      : nextBudget(pricing, { definition: { ...before, agent }, state: draft.state }, params.budget);
  const after = checkMcpHosts({ ...before, title, metadata, agent, budget });
  if (isDeepStrictEqual(after, before)) return;

  const changed = (field: keyof typeof after): boolean => !isDeepStrictEqual(after[field], before[field]);
  draft.definition = after;
  draft.append({
    type: 'session.updated',
    actor,
    ...(changed('title') && { title }),
    ...(changed('metadata') && Object.keys(metadata).length > 0 && { metadata }),
    ...(changed('agent') && { agent: after.agent }),
    ...(changed('budget') && { budget }),
  });
  resumeIfFunded(draft);
}

function requireStopped(state: SessionState, action: string): void {
  if (!hasWork(state)) return;
  requireNoWorkflow(
    state,
    `the running session cannot be ${action}. Send user.interrupt, and wait until it is idle.`,
  );
  throw invalid(`A running session cannot be ${action}. Send user.interrupt, and wait until it is idle.`);
}
