import type { Logger } from 'pino';
import type { SessionLog, Wake } from '../../session/log/log.js';
import { expireWorkflows } from '../../session/rules/workflows.js';
import { hasWork } from '../../session/state/state.js';
import { AS_SYSTEM } from '../../store/caller.js';
import type { Database } from '../../store/database.js';
import { now } from '../../wire/time.js';

/** So that many at once hold up no other chore. */
const PER_SWEEP = 200;

interface Parts {
  database: Database;
  log: SessionLog;
  wake: Wake;
  logger: Logger;
}

/** Ends the workflow runs whose lifetime is over. The deadline is in the session's row, so a paused run needs no timer. */
export async function sweepWorkflows({ database, log, wake, logger }: Parts): Promise<void> {
  const overdue = database.read.selectFrom('sessions').select('id').where('workflow_deadline', '<=', now());
  for (const { id } of await overdue.limit(PER_SWEEP).execute()) {
    await log.commit(id, expireWorkflows, AS_SYSTEM).then(
      ({ head }) => hasWork(head.state) && wake(id),
      (error: unknown) => logger.error({ session: id, err: error }, 'could not end a workflow run'),
    );
  }
}
