import { latestCompaction } from '../../session/events.js';
import { textContent } from '../../wire/content.js';
import type { Step } from './context.js';
import { type Group, toGroups } from './groups.js';

/** Puts the latest summary in place of all that it covers. */
export const applySummary: Step = ({ rewrittenAt }, { events }) => {
  const compaction = latestCompaction(events);
  if (!compaction) return undefined;
  const { id: eventId, position, from, summary, system = [] } = compaction;
  const [first, ...rest] = toGroups(events.filter((event) => event.position >= from));
  const opening: Group = {
    results: [],
    input: [{ eventId, position, blocks: textContent(summary) }, ...(first?.input ?? [])],
    system: [...system, ...(first?.system ?? [])],
  };
  return { groups: [opening, ...rest], partial: true, rewrittenAt: Math.max(rewrittenAt, position) };
};
