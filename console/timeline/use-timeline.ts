import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import type { TimelinePage } from '../../src/wire/timeline.js';
import { api } from '../api/client.js';

const [FOLLOW_MS, RETRY_MS, TICK_MS] = [200, 2000, 500];

/** All the pages so far, as one. */
export interface Story extends Pick<TimelinePage, 'to' | 'lanes' | 'spans' | 'marks' | 'requests' | 'open'> {
  /** How far the server's clock is ahead of the browser's. */
  skew: number;
}

const UNTOLD: Story = { to: 0, lanes: [], spans: [], marks: [], requests: [], open: [], skew: 0 };

/** Each time that the log has grown, it asks only for what is new. */
export function useTimeline(sessionId: string, length: number): UseQueryResult<Story> {
  const query = useQuery({
    queryKey: ['timeline', sessionId],
    structuralSharing: false,
    async queryFn({ client, queryKey, signal }): Promise<Story> {
      let story = client.getQueryData<Story>(queryKey) ?? UNTOLD;
      for (;;) {
        const request = { query: { from: story.to }, signal };
        const page = await api.get<TimelinePage>(`/v1/sessions/${sessionId}/timeline`, request);
        story = continued(story, page);
        if (!page.has_more) return story;
      }
    },
  });
  const { data, isFetching, isError, refetch } = query;
  const isBehind = data !== undefined && data.to < length && !isFetching;
  useEffect(() => {
    const timer = isBehind ? setTimeout(refetch, isError ? RETRY_MS : FOLLOW_MS) : undefined;
    return () => clearTimeout(timer);
  }, [isBehind, isError, refetch]);
  return query;
}

function continued(story: Story, page: TimelinePage): Story {
  return {
    to: page.to,
    lanes: story.lanes.concat(page.lanes),
    spans: story.spans.concat(page.spans),
    marks: story.marks.concat(page.marks),
    requests: story.requests.concat(page.requests),
    open: page.open,
    skew: page.now - Date.now(),
  };
}

/** The server's time, which ticks only while something is open. */
export function useNow({ open, skew }: Story): number {
  const [now, setNow] = useState(Date.now);
  const isOpen = open.length > 0;
  useEffect(() => {
    const timer = isOpen ? setInterval(() => setNow(Date.now()), TICK_MS) : undefined;
    return () => clearInterval(timer);
  }, [isOpen]);
  return now + skew;
}
