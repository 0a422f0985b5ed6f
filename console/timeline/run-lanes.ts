import type { RunProgress } from '../../src/session/state/workflow-progress.js';
import type { Lane, Span } from '../../src/wire/timeline.js';
import type { Story } from './use-timeline.js';

/** For threads whose run has yet to be read. */
const SOME_RUN = { id: 'workflow', name: 'Workflow' };

/** Calls each lane by its thread's name, and gives all the threads of a workflow run one lane between them. */
export function withShownLanes(story: Story, names: ReadonlyMap<string, string>, runs: RunProgress[]): Story {
  const runOf = new Map(runs.flatMap((run) => run.threads.map(({ id }) => [id, run] as const)));
  const shownOf = (lane: Lane): Lane => {
    if (lane.role !== 'workflow') return { ...lane, name: names.get(lane.id) ?? lane.name };
    const { id, name } = runOf.get(lane.id) ?? SOME_RUN;
    return { ...lane, id, name };
  };
  const shown = new Map(story.lanes.map((lane) => [lane.id, shownOf(lane)]));
  const lanes = [...new Map([...shown.values()].map((lane) => [lane.id, lane])).values()];
  if (!lanes.some(({ role }) => role === 'workflow')) return { ...story, lanes };

  const idOf = (id: string): string => shown.get(id)?.id ?? id;
  const moved = <Item extends { lane: string }>(item: Item): Item => ({ ...item, lane: idOf(item.lane) });
  const movedSpan = (span: Span): Span => ({ ...moved(span), thread: span.thread && idOf(span.thread) });
  return {
    ...story,
    lanes,
    spans: story.spans.map(movedSpan),
    open: story.open.map(movedSpan),
    marks: story.marks.map(moved),
    requests: story.requests.map(moved),
  };
}
