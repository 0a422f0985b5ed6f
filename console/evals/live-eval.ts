import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { useEffect } from 'react';
import type { Eval } from '../../src/wire/evals.js';
import { api } from '../api/client.js';
import { queries } from '../api/queries.js';
import { keepListening, listen } from '../api/streams.js';

/** An eval as it stands. While it runs, its stream keeps it so. */
export function useLiveEval(path: string): UseQueryResult<Eval> {
  const query = useQuery({ queryKey: ['resource', path], queryFn: () => api.get<Eval>(path) });
  const isRunning = query.data?.status === 'running';
  useEffect(() => {
    const closed = new AbortController();
    if (isRunning) void follow(path, closed.signal);
    return () => closed.abort();
  }, [path, isRunning]);
  return query;
}

function follow(path: string, closed: AbortSignal): Promise<void> {
  const queryKey = ['resource', path];
  const attempt = async (): Promise<'ended' | 'broken'> => {
    await listen<Eval>(`${path}/stream`, closed, { onItem: (now) => queries.setQueryData(queryKey, now) });
    return queries.getQueryData<Eval>(queryKey)?.status === 'running' ? 'broken' : 'ended';
  };
  // A read has the page say why, if the eval was deleted or the server is away.
  const reread = (): unknown =>
    closed.aborted || queries.refetchQueries({ queryKey }, { cancelRefetch: false });
  return keepListening(closed, attempt, { onBreak: reread, onGone: reread });
}
