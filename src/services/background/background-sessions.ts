import type { Agents } from '../../catalog/agents.js';
import type { Environments } from '../../catalog/environments.js';
import type { Files } from '../../catalog/files.js';
import type { HandEnds } from '../../hands/hand-records.js';
import type { SessionLog, Wake } from '../../session/log/log.js';
import { windDown } from '../../session/rules/wind-down.js';
import type { SessionHead } from '../../session/session.js';
import { hasWork, threadOf } from '../../session/state/state.js';
import type { Caller } from '../../store/caller.js';
import type { Content } from '../../store/contents.js';
import type { Database, Sql } from '../../store/database.js';
import { newFile } from '../../store/file-rows.js';
import type { AgentCreate } from '../../wire/agents.js';
import { textContent } from '../../wire/content.js';
import type { EnvironmentCreate } from '../../wire/environments.js';
import { ifFound } from '../../wire/errors.js';
import { type Metadata, UNATTENDED_KEY } from '../../wire/metadata.js';
import type { SessionCreate } from '../../wire/sessions.js';
import type { Sessions } from '../sessions/sessions.js';
import { resourceFor } from '../sessions/uploads.js';

interface Parts extends Pick<HandEnds, 'rest'> {
  database: Database;
  log: SessionLog;
  agents: Agents;
  environments: Environments;
  files: Files;
  sessions: Sessions;
  wake: Wake;
}

/** Text to mount at this path of the uploads folder. */
export interface TextFile {
  path: string;
  content: Content;
}

/** Its agent and its environment exist only in the session, so they are in no list. */
export interface BackgroundPlan extends Pick<SessionCreate, 'title' | 'resources'> {
  agent: Omit<AgentCreate, 'multiagent'>;
  environment: EnvironmentCreate;
  metadata: Metadata;
  files: TextFile[];
  prompt: string;
}

/** How a session's last turn ended. `reason` is a sentence. `isOwnDoing` says that its model or harness ended it, and no outage. */
export type SessionEnding =
  { type: 'finished' } | { type: 'cut_short'; reason: string; stopReason?: string; isOwnDoing?: boolean };

/**
 * Ordinary sessions that the server starts for a task of its own. The task keeps the session's id, and a
 * `TaskDriver` wakes it when the session stops. How it stopped is read from the log, so a crash loses nothing.
 */
export class BackgroundSessions {
  constructor(private readonly parts: Parts) {}

  /** `record` runs in the session's own transaction. It throws if the task already has one, which undoes this one. */
  async start(
    { workspaceId, payer }: Caller,
    plan: BackgroundPlan,
    record: (sql: Sql, sessionId: string) => Promise<void>,
  ): Promise<void> {
    const { agents, environments, sessions } = this.parts;
    const agent = agents.build(plan.agent);
    const environment = await environments.build(plan.environment);
    const uploads = plan.files.map(({ path, content }) => {
      const filename = path.slice(path.lastIndexOf('/') + 1);
      const file = newFile({ filename, mime_type: 'text/plain', size_bytes: content.size });
      return { file, contentId: content.id, resource: resourceFor(file, path), isUnlisted: true };
    });
    const request: SessionCreate = {
      agent: { type: 'agent', id: agent.id },
      environment_id: environment.id,
      title: plan.title,
      resources: plan.resources,
      metadata: { ...plan.metadata, [UNATTENDED_KEY]: 'true' },
      initial_events: [{ type: 'user.message', content: textContent(plan.prompt) }],
    };
    const receipt = (sql: Sql, _: unknown, sessionId = ''): Promise<void> => record(sql, sessionId);
    await sessions.create({ workspaceId, payer, receipt }, request, undefined, {
      agent,
      environment,
      uploads,
    });
  }

  /** Nothing, if it has been deleted. */
  find(workspaceId: string, id: string): Promise<SessionHead | undefined> {
    return ifFound(this.parts.log.getHead(id, { workspaceId }));
  }

  /** Nothing, while it has work, or work that a monthly limit has paused. */
  async endingOf(head: SessionHead): Promise<SessionEnding | undefined> {
    const isPaused =
      head.limit?.is_reached && threadOf(head.state, head.definition.primaryThreadId).turn !== null;
    if (hasWork(head.state) || isPaused) return undefined;
    const { log } = this.parts;
    const latest = { threadId: head.definition.primaryThreadId, order: 'desc', limit: 1 } as const;
    const [idle] = (await log.search(head, { ...latest, types: ['session.thread_status_idle'] })).events;
    if (idle?.type !== 'session.thread_status_idle') return cutShort('It had no turn.');
    const types = ['turn.started', 'user.interrupt', 'session.error'];
    const [cause] = (await log.search(head, { ...latest, types, to: idle.position })).events;
    if (cause?.type === 'user.interrupt') return cutShort('It was interrupted.');
    const { type } = idle.stop_reason;
    if (type === 'end_turn') return { type: 'finished' };
    if (type === 'retries_exhausted' && cause?.type === 'session.error') {
      const [before] = (
        await log.search(head, { ...latest, types: ['turn.started', 'fault'], to: idle.position })
      ).events;
      const isOwnDoing = before?.type === 'fault' && before.is_own_doing;
      return { type: 'cut_short', reason: cause.error.message, isOwnDoing };
    }
    return { type: 'cut_short', reason: `It stopped with ${type}.`, stopReason: type };
  }

  /** Archives it, with `record` in the same transaction. If it has work, it is only interrupted, and this gives false. */
  async close(
    { id, workspaceId }: SessionHead,
    record: (sql: Sql, archived: SessionHead) => Promise<void>,
  ): Promise<boolean> {
    const { log, wake } = this.parts;
    const { head } = await log.commit(id, windDown, { workspaceId }, async (sql, commit) => {
      if (!hasWork(commit.head.state)) await record(sql, commit.head);
    });
    if (hasWork(head.state)) wake(id);
    return !hasWork(head.state);
  }

  /** Ends the sandboxes of a session that is closed, and erases the files that it was given. */
  async release({ id, definition }: SessionHead): Promise<void> {
    const { database, files, rest } = this.parts;
    await rest(definition.hands);
    await database.write((sql) => files.eraseScope(sql, id));
  }
}

function cutShort(reason: string): SessionEnding {
  return { type: 'cut_short', reason };
}
