import type { ThreadDraft } from '../session/rules/draft.js';
import { roleOf } from '../session/state/roles.js';
import type { ThreadState } from '../session/state/thread-state.js';
import { MAIN_HAND } from '../wire/hands.js';
import type { Run } from './run.js';

/** Those of its hands that a person has been in since its model was last told. */
export function visitedHands({ hands }: Run, thread: ThreadState): string[] {
  if (!thread.visited || roleOf(thread).isAide) return [];
  return thread.visited.filter((name) => hands.some((hand) => hand.name === name));
}

export function tellOfVisits(run: Run, thread: ThreadDraft): void {
  const places = visitedHands(run, thread.state).map((name) =>
    name === MAIN_HAND ? 'your sandbox' : `the sandbox of the hand ${name}`,
  );
  if (places.length === 0) return;
  const text =
    `[An update, not from the user: A person has been in ${places.join(' and ')}, with a terminal, a command or a copy of files. ` +
    'Files and processes may have changed, so look again before you rely on what you saw there, and keep their changes.]';
  thread.append({ type: 'model.notice', text, of_visits: true });
}
