// The sessions that hold a hand, as its sandboxes need them.

import type { Holders, SandboxEnding } from '../hands/hand.js';
import { holdersOf } from '../hands/hand-rows.js';
import type { SessionLog } from '../session/log/log.js';
import type { Draft } from '../session/rules/draft.js';
import type { SessionHead } from '../session/session.js';
import { useOf } from '../session/state/hand-use.js';
import { AS_SYSTEM } from '../store/caller.js';
import type { Database } from '../store/database.js';
import { checkpointRecord, warnClient } from './effects/call-records.js';

export function holdersIn(database: Database, log: SessionLog): Holders {
  return {
    async awaitResults(handId) {
      for (const { id } of await holdersOf(database.read, handId))
        if (hasStartedCall(await log.getHead(id, AS_SYSTEM), handId)) return true;
      return false;
    },
    async noteCheckpoint(handId, saved) {
      const record = (draft: Draft): void => {
        const hand = nameIn(draft, handId);
        if (hand !== undefined && saved.checkpointId !== draft.state.checkpoints[hand])
          draft.append(checkpointRecord(hand, saved, []));
      };
      for (const { id } of await holdersOf(database.read, handId)) await log.commit(id, record, AS_SYSTEM);
    },
    async tell(handId, ending) {
      for (const { id } of await holdersOf(database.read, handId))
        await log.commit(id, (draft) => recordEnding(draft, handId, ending), AS_SYSTEM);
    },
  };
}

/** A command goes on while its session is between two harnesses. */
export function hasStartedCall(
  { definition, state }: Pick<SessionHead, 'definition' | 'state'>,
  handId: string,
): boolean {
  const name = definition.hands.find((hand) => hand.id === handId)?.name;
  const calls = Object.values(state.threads).flatMap((thread) => thread.calls);
  return calls.some(({ hand, generation }) => hand === name && generation !== undefined);
}

/** Nothing if the session has let go of the hand, or its log has ended. */
function nameIn({ definition, state }: Draft, handId: string): string | undefined {
  return state.archivedAt === null ? definition.hands.find(({ id }) => id === handId)?.name : undefined;
}

function recordEnding(draft: Draft, handId: string, { reason, checkpointId, hadJobs }: SandboxEnding): void {
  const hand = nameIn(draft, handId);
  if (hand === undefined) return;
  if (checkpointId && checkpointId !== draft.state.checkpoints[hand])
    draft.append(checkpointRecord(hand, { checkpointId }, []));
  draft.append({ type: 'hand.ended', hand, reason });
  // Ending an empty sandbox loses nothing, and a call that is cut short says so itself.
  const endsWork = hadJobs ?? draft.threads.some(({ state }) => useOf(state, hand).hasJobs);
  if (endsWork && !hasStartedCall(draft, handId))
    warnClient(
      draft.thread(),
      hand,
      `The sandbox and its processes have ended, because ${reason}. The next call gets a new one.`,
    );
}
