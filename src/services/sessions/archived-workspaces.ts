import type { Logger } from 'pino';
import type { HandEnds } from '../../hands/hand-records.js';
import type { SessionLog, Wake } from '../../session/log/log.js';
import { windDown } from '../../session/rules/wind-down.js';
import { hasWork, type SessionState } from '../../session/state/state.js';
import { AS_SYSTEM } from '../../store/caller.js';
import type { Database } from '../../store/database.js';

/** So that a large workspace holds up no other chore. */
const IDLE_PER_SWEEP = 200;

interface Parts extends Pick<HandEnds, 'rest'> {
  database: Database;
  log: SessionLog;
  wake: Wake;
  logger: Logger;
}

/**
 * Ends the sessions of archived workspaces, which no key can reach: each is interrupted, then archived, and then its
 * sandboxes are saved and ended. What is left to do is read from the store, so any node can go on from any crash.
 */
export class ArchivedWorkspaces {
  constructor(private readonly parts: Parts) {}

  /** Interrupts those that have work. */
  async interrupt(): Promise<void> {
    await this.advance(await this.sessions(['running', 'rescheduling']).execute());
  }

  /** Takes each session a step further. */
  async sweep(): Promise<void> {
    const { log, rest } = this.parts;
    await this.interrupt();
    await this.advance(await this.sessions(['idle']).limit(IDLE_PER_SWEEP).execute());
    for (const { session_id } of await this.withSandboxes().execute())
      await rest((await log.getHead(session_id, AS_SYSTEM)).definition.hands);
  }

  private async advance(sessions: { id: string }[]): Promise<void> {
    const { log, wake, logger } = this.parts;
    for (const { id } of sessions) {
      await log.commit(id, windDown, AS_SYSTEM).then(
        ({ head }) => hasWork(head.state) && wake(id),
        (error: unknown) =>
          logger.error({ session: id, err: error }, 'could not end a session of an archived workspace'),
      );
    }
  }

  private sessions(statuses: SessionState['status'][]) {
    return this.parts.database.read
      .selectFrom('sessions')
      .select('id')
      .where('status', 'in', statuses)
      .where('workspace_id', 'in', this.archived());
  }

  private withSandboxes() {
    return this.parts.database.read
      .selectFrom('hands')
      .innerJoin('session_hands', 'hand_id', 'hands.id')
      .select('session_id')
      .distinct()
      .where('sandbox_id', 'is not', null)
      .where('hands.workspace_id', 'in', this.archived());
  }

  private archived() {
    return this.parts.database.read
      .selectFrom('workspaces')
      .select('id')
      .where('archived_at', 'is not', null);
  }
}
