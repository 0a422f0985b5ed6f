import * as z from 'zod';
import { activeOutcome } from '../../session/state/outcome-state.js';
import { roleOf } from '../../session/state/roles.js';
import type { SessionState } from '../../session/state/state.js';
import type { ThreadState } from '../../session/state/thread-state.js';
import type { Run } from '../run.js';
import { atomicTool, type TeamTool, ToolRefusal } from './team-tool.js';

const HEARTBEAT_MS = 15_000;

const verdict = z.strictObject({
  result: z
    .enum(['satisfied', 'needs_revision', 'failed'])
    .describe(
      'satisfied: every criterion is met. needs_revision: some are not. failed: the rubric does not fit the task',
    ),
  explanation: z
    .string()
    .min(1)
    .max(50_000)
    .describe('What you checked and found. For needs_revision, what must change'),
});

export function reportTool(): TeamTool {
  const { definition, perform } = atomicTool(
    'report_outcome',
    'Gives your verdict, and ends the grading.',
    verdict,
    (grader, given) => {
      if (grader.state.verdict) throw new ToolRefusal('The verdict has been given.');
      grader.append({ type: 'outcome.verdict', verdict: given });
      return 'Recorded.';
    },
  );
  return {
    definition,
    async perform(run, input, key) {
      await perform(run, input, key);
      if (run.thread.verdict) run.stop('returned');
    },
  };
}

export function isGrading({ claim }: Run): boolean {
  return activeOutcome(claim.head.state)?.result === 'evaluating';
}

/** A session has one set of copies at a time, so a grader starts only once an interrupted one has stopped. */
export function waitsForCopies(thread: ThreadState, { threads }: SessionState): boolean {
  const usesCopies = (each: ThreadState): boolean => roleOf(each).hands === 'copies';
  const isEarlier = ({ openedAt = '' }: ThreadState): boolean => openedAt < (thread.openedAt ?? '');
  return usesCopies(thread) && Object.values(threads).filter(usesCopies).some(isEarlier);
}

/** What the primary thread does while its work is graded: it stays running, and tells the client so. */
export async function awaitVerdict(run: Run): Promise<void> {
  const beat = (): Promise<void> =>
    run.commit(({ session }) => {
      const { id: outcome_id = '', iteration = 0, result } = activeOutcome(session.state) ?? {};
      if (result === 'evaluating')
        session.append({ type: 'span.outcome_evaluation_ongoing', outcome_id, iteration });
    });
  const beating = setInterval(() => beat().catch(() => {}), HEARTBEAT_MS);
  await run.awaitAides(() => !isGrading(run)).finally(() => clearInterval(beating));
}
