import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { useEffect, useRef } from 'react';
import type { DiagnosedSession, Diagnosis } from '../../src/wire/diagnosis.js';
import { api } from '../api/client.js';
import { queries } from '../api/queries.js';
import type { ShownThread } from './thread-names.js';

const REFRESH_MS = 250;

export type Standing = DiagnosedSession;

/** A session as it stands. It is read again as its log grows. */
export function useStanding(id: string, length: number | undefined): UseQueryResult<Standing> {
  useRefresh('session', id, length);
  return useQuery({
    queryKey: ['session', id],
    async queryFn() {
      const [session, diagnosis] = await Promise.all([
        api.beta.sessions.retrieve(id),
        api.get<Diagnosis>(`/v1/sessions/${encodeURIComponent(id)}/diagnosis`),
      ]);
      return { ...session, diagnosis };
    },
  });
}

/** Those that work for no workflow run, the primary one first. The list may be long, so it is read only when one of these changes. */
export function useThreads(id: string, changes: number): UseQueryResult<ShownThread[]> {
  useRefresh('threads', id, changes || undefined);
  return useQuery({
    queryKey: ['threads', id],
    async queryFn() {
      const threads: ShownThread[] = [];
      for await (const { agent, ...thread } of api.beta.sessions.threads.list(id))
        if (!thread.workflow_run_id)
          threads.push({
            id: thread.id,
            label: 'name' in agent ? agent.name : 'Advisor',
            state: thread.status,
          });
      return threads;
    },
  });
}

/** Has a query read again whenever `revision` changes, at most a few times a second. */
function useRefresh(subject: string, id: string, revision: number | undefined): void {
  const due = useRef<number>(undefined);
  useEffect(() => {
    if (revision === undefined) return;
    const queryKey = [subject, id];
    due.current ??= window.setTimeout(async () => {
      // A read that is under way may be from before this change, and to cancel it could starve a slow link.
      const refresh = () => queries.invalidateQueries({ queryKey }, { cancelRefetch: false });
      if (queries.isFetching({ queryKey })) await refresh();
      due.current = undefined;
      await refresh();
    }, REFRESH_MS);
  }, [subject, id, revision]);
}
