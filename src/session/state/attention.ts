import type { Attention } from '../../wire/sessions.js';
import { isAtBudget, type Spender } from './budget.js';
import { awaitsClient } from './open-calls.js';
import { threadOf } from './state.js';

/** Why someone should look at a session, if they should. A call that a worker is to run needs nobody. */
export function attentionOf(head: Spender): Attention | null {
  const { state, definition } = head;
  if (state.status === 'terminated' || definition.trialOf !== undefined) return null;
  const awaited = Object.values(state.threads).flatMap(({ calls }) => calls.filter(awaitsClient));
  if (awaited.some(({ permission }) => permission === 'ask')) return 'approval';
  if (awaited.some(({ runsOn }) => runsOn === 'client')) return 'tool_result';
  if (threadOf(state, definition.primaryThreadId).failed) return 'failed';
  return state.status === 'idle' && isAtBudget(head) ? 'budget' : null;
}
