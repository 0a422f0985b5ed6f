import { useQuery } from '@tanstack/react-query';
import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { AttentionCounts } from '../../src/wire/sessions.js';
import { api } from '../api/client.js';
import { REFRESH_MS } from '../sessions/search.js';
import { Badge } from '../ui/labels.js';

/** How many sessions need a person and how many have failed, each as a link to them. */
export function AttentionLinks({ onFollow }: { onFollow(): void }): ReactNode {
  const { data } = useQuery({
    queryKey: ['session_attention'],
    queryFn: () => api.get<AttentionCounts>('/v1/sessions/attention'),
    refetchInterval: REFRESH_MS,
  });
  if (!data) return null;
  const { approval, tool_result, budget, failed } = data.counts;
  const waiting = approval + tool_result + budget;
  const groups = [
    { attention: 'person', tone: 'warn', count: waiting, words: `need${waiting === 1 ? 's' : ''} a person` },
    { attention: 'failed', tone: 'bad', count: failed, words: 'failed' },
  ] as const;
  return (
    <span className="attention">
      {groups
        .filter(({ count }) => count > 0)
        .map(({ attention, tone, count, words }) => (
          <Link
            key={attention}
            to="/sessions"
            search={{ attention }}
            aria-label={`${count} ${words}`}
            title={`${count} ${words}`}
            onClick={onFollow}
          >
            <Badge tone={tone}>{count > 99 ? '99+' : count}</Badge>
          </Link>
        ))}
    </span>
  );
}
