// What follows from a thread's role. The rest of the code asks for these properties, and not for the role's name.

import type { ThreadOrigin } from '../events.js';

interface ThreadRole {
  /** Whether clients are told of the thread, and can address it. */
  isShown: boolean;
  /** Whether the primary thread gave it a task, and may follow that up. */
  isChild: boolean;
  /** Whether it serves one turn of the primary thread, and is then closed. */
  isAide: boolean;
  /** Whether it works on the session's hands, or on disposable copies of them. */
  hands: 'shared' | 'copies' | 'none';
  /** What its turn ends in: an answer to the client, a report or advice to the primary thread, a verdict on an outcome, or a result for a script. */
  gives: 'answer' | 'report' | 'advice' | 'verdict' | 'result';
}

export const ROLES: Record<'primary' | ThreadOrigin['role'], ThreadRole> = {
  primary: { isShown: true, isChild: false, isAide: false, hands: 'shared', gives: 'answer' },
  member: { isShown: true, isChild: true, isAide: false, hands: 'shared', gives: 'report' },
  inline: { isShown: true, isChild: true, isAide: false, hands: 'shared', gives: 'report' },
  advisor: { isShown: true, isChild: false, isAide: true, hands: 'none', gives: 'advice' },
  grader: { isShown: false, isChild: false, isAide: true, hands: 'copies', gives: 'verdict' },
  workflow: { isShown: true, isChild: false, isAide: false, hands: 'shared', gives: 'result' },
};

export function roleOf({ origin }: { origin?: ThreadOrigin }): ThreadRole {
  return ROLES[origin?.role ?? 'primary'];
}
