import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { LoggedEvent } from '../../src/session/events.js';
import { readLog } from '../api/log.js';

const MESSAGES = 100;
const SHOWN_CHARACTERS = 60;

/** The ids of two events. Without them, it is the whole session. */
export interface Span {
  from?: string;
  to?: string;
}

interface ChoiceProps {
  sessionId: string;
  span: Span;
  selected: number | undefined;
  revision: number;
  onSpan(span: Span): void;
}

const ENDS = [
  ['from', 'From', 'The start'],
  ['to', 'To', 'The end'],
] as const;

/** Offers the user's latest messages, and whichever event is being inspected. */
export function EventChoice({ sessionId, span, selected, revision, onSpan }: ChoiceProps): ReactNode {
  const { data: events = [] } = useQuery({
    queryKey: ['choices', sessionId, selected, revision],
    async queryFn() {
      const messages = await readLog(sessionId, { types: ['user.message'], order: 'desc', limit: MESSAGES });
      const isOffered = selected === undefined || messages.data.some(({ position }) => position === selected);
      const inspected = isOffered ? [] : (await readLog(sessionId, { from: selected, limit: 1 })).data;
      return [...messages.data, ...inspected].sort((a, b) => a.position - b.position);
    },
  });
  return ENDS.map(([end, label, whole]) => (
    <label key={end}>
      {label}
      <select
        value={span[end] ?? ''}
        onChange={({ target }) => onSpan({ ...span, [end]: target.value || undefined })}
      >
        <option value="">{whole}</option>
        {events.map((event) => (
          <option key={event.id} value={event.id}>
            {event.position}: {titleOf(event)}
          </option>
        ))}
        {span[end] && !events.some(({ id }) => id === span[end]) && <option>{span[end]}</option>}
      </select>
    </label>
  ));
}

function titleOf(event: LoggedEvent): string {
  const said =
    event.type === 'user.message' ? event.content.find((block) => block.type === 'text') : undefined;
  return said?.text.slice(0, SHOWN_CHARACTERS) ?? event.type;
}
