import { createContext, use } from 'react';
import type { RunProgress } from '../../src/session/state/workflow-progress.js';

/** A session's workflow runs. The list is a new one whenever one of them has changed. */
export const Runs = createContext<RunProgress[]>([]);

export function useRun(id: string): RunProgress | undefined {
  return use(Runs).find((run) => run.id === id);
}
