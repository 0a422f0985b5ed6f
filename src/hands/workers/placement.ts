// Where a hand is, and its generation there. Each worker counts its own, so a hand's is that count above a base. Pure.

import type { WorkerHandRow } from '../../store/schema.js';
import { sessionWarning } from '../../wire/events.js';
import type { StartingSandbox } from '../hand.js';
import type { WorkerSandbox } from './protocol.js';
import type { WorkerRef } from './worker-rows.js';

const MOVED =
  'This hand has moved to another worker, since its own was removed. Nothing was restored: all its earlier files and state are gone.';
const RESTARTED =
  "This hand's MCP server has restarted. Nothing was restored: whatever it held in memory is gone.";

/** The place of a hand whose call is starting on this worker. It is `before` if nothing has changed, and nothing if the hand is another's. */
export function nextPlace(
  before: WorkerHandRow | undefined,
  handId: string,
  worker: WorkerRef & { isMcp: boolean },
  count: number,
): WorkerHandRow | undefined {
  if (before?.worker_id === worker.id) {
    const generation = before.base + count;
    if (generation === before.generation) return before;
    return { ...before, generation, notice: worker.isMcp ? RESTARTED : null };
  }
  if (before?.worker_id) return undefined;
  const base = before?.generation ?? 0;
  return {
    hand_id: handId,
    workspace_id: worker.workspaceId,
    environment_id: worker.environmentId,
    worker_id: worker.id,
    base,
    generation: base + count,
    notice: before ? MOVED : null,
  };
}

/** The worker's own count for a generation, unless that was on a worker which has been removed. */
export function countOf(place: WorkerHandRow | undefined, generation = 0): number | undefined {
  return place?.worker_id && generation > place.base ? generation - place.base : undefined;
}

export function startingSandbox(
  { base, generation, notice }: WorkerHandRow,
  { savedGeneration, problems = [], ...sandbox }: WorkerSandbox,
): StartingSandbox {
  return {
    ...sandbox,
    generation,
    savedGeneration: savedGeneration ? base + savedGeneration : undefined,
    replacement: notice ?? undefined,
    problems: problems.map(sessionWarning),
  };
}
