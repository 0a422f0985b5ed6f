// What a session's threads are called, wherever its page names one.

import { createContext, type ReactNode, use, useMemo } from 'react';
import { Runs } from '../workflows/runs.js';

export interface ShownThread {
  id: string;
  /** Its agent's name, or the label that a workflow's script gave it. */
  label: string;
  state: string;
}

type Names = ReadonlyMap<string, string>;

const ThreadNames = createContext<Names>(new Map());

export function NamedThreads({
  threads,
  children,
}: {
  threads: ShownThread[];
  children: ReactNode;
}): ReactNode {
  const runs = use(Runs);
  const names = useMemo(() => namesOf([...threads, ...runs.flatMap((run) => run.threads)]), [threads, runs]);
  return <ThreadNames value={names}>{children}</ThreadNames>;
}

/** By the thread's id. */
export function useThreadNames(): Names {
  return use(ThreadNames);
}

/** A thread goes by its label. Those that share one are numbered in the order in which they began. */
function namesOf(threads: ShownThread[]): Names {
  const namesakes = Map.groupBy(threads, ({ label }) => label);
  const names = new Map<string, string>();
  for (const [name, group] of namesakes) {
    let number = 0;
    for (const { id } of group) {
      do number += 1;
      while (namesakes.has(`${name} ${number}`));
      names.set(id, group.length > 1 ? `${name} ${number}` : name);
    }
  }
  return names;
}
