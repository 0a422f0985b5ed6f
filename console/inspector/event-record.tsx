import { type ReactNode, useMemo } from 'react';
import type { LoggedEvent } from '../../src/session/events.js';
import { useThreadNames } from '../session/thread-names.js';
import { Code, Json } from '../ui/code.js';
import { Id } from '../ui/labels.js';
import { Facts } from '../ui/page.js';

const MOST_TEXTS = 20;

/** The record as JSON. A text of several lines is hard to read there, so it follows as itself. */
export function EventRecord({ event }: { event: LoggedEvent }): ReactNode {
  const texts = useMemo(() => longTexts(event, '').slice(0, MOST_TEXTS), [event]);
  const thread = useThreadNames().get(event.thread_id);
  const time = new Date(event.processed_at).toLocaleString([], { dateStyle: 'medium', timeStyle: 'medium' });
  return (
    <>
      <Facts
        facts={{
          Id: <Id id={event.id} />,
          Thread: (
            <>
              {thread} <Id id={event.thread_id} />
            </>
          ),
          Time: time,
        }}
      />
      <Json value={event} foldAt={texts.length > 0 ? 30 : 120} />
      {texts.map(([path, text]) => (
        <div key={path} className="part">
          <code className="muted truncate">{path}</code>
          <Code text={text} foldAt={30} />
        </div>
      ))}
    </>
  );
}

function longTexts(value: unknown, path: string): [path: string, text: string][] {
  if (typeof value === 'string') return value.trim().includes('\n') ? [[path, value]] : [];
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => longTexts(inner, path ? `${path}.${key}` : key));
}
