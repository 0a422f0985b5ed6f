// What a session's threads are called, wherever its page names one.

import { createContext, type ReactNode, use, useMemo } from 'react';
import type { ThreadResource } from '../../src/wire/sessions.js';

type Names = ReadonlyMap<string, string>;

const ThreadNames = createContext<Names>(new Map());

export function NamedThreads({
  threads,
  children,
}: {
  threads: ThreadResource[];
  children: ReactNode;
}): ReactNode {
  return <ThreadNames value={useMemo(() => namesOf(threads), [threads])}>{children}</ThreadNames>;
}

/** By the thread's id. */
export function useThreadNames(): Names {
  return use(ThreadNames);
}

/** A thread goes by its agent's name. Those that share one are numbered in the order in which they began. */
function namesOf(threads: ThreadResource[]): Names {
  const namesakes = Map.groupBy(threads, ({ agent }) => ('name' in agent ? agent.name : 'Advisor'));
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
