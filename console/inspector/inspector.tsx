import './inspector.css';
import { ArrowDown, ArrowUp, X } from 'lucide-react';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { isCall, type LoggedEvent } from '../../src/session/events.js';
import { SaveAsCase } from '../evals/saved-cases.js';
import { dateAndSecond } from '../format.js';
import { IconButton } from '../ui/button.js';
import { useKeys } from '../ui/keys.js';
import { Problem } from '../ui/states.js';
import { Tabs } from '../ui/tabs.js';
import { BeforeCall, useCallStart } from './before-call.js';
import { EventRecord } from './event-record.js';
import { Files, START } from './files.js';
import { Fork } from './fork.js';
import { Request } from './request.js';

const TABS = ['Event', 'Request', 'Files'] as const;

interface InspectorProps {
  sessionId: string;
  event: LoggedEvent;
  /** That of the log. */
  length: number;
  onSelect(position: number): void;
  onClose(): void;
}

/** A session at one event. The tab and the open file stay as the event changes, so a file can be watched as it grows. */
export function Inspector({ sessionId, event, length, onSelect, onClose }: InspectorProps): ReactNode {
  const [tab, setTab] = useState<(typeof TABS)[number]>('Event');
  const [place, setPlace] = useState(START);
  const panel = useRef<HTMLElement>(null);
  const events = `/v1/sessions/${sessionId}/events`;
  const { data: start, error } = useCallStart(events, event);
  const point = isCall(event) ? start && { id: start.event_id, position: start.position } : event;
  const [followed, setFollowed] = useState<string>();
  if (start?.hand && followed !== event.id) {
    setFollowed(event.id);
    if (start.hand !== place.hand) setPlace({ ...START, hand: start.hand });
  }
  const stepTo = (position: number) => ({
    disabled: position < 0 || position >= length,
    onClick: () => onSelect(position),
  });

  useKeys((key) => {
    if (key === 'Escape') onClose();
    return key === 'Escape';
  });
  useEffect(() => {
    const opener = document.activeElement;
    panel.current?.focus();
    return () => {
      if (opener instanceof HTMLElement && document.activeElement === document.body) opener.focus();
    };
  }, []);

  return (
    <aside ref={panel} className="inspector" aria-label="Selected event" tabIndex={-1}>
      <header>
        <div>
          <h2 className="truncate" title={event.type}>
            {event.type}
          </h2>
          <div className="muted truncate">
            Event {event.position.toLocaleString()} · {dateAndSecond(event.processed_at)}
          </div>
        </div>
        <IconButton icon={X} label="Close the event" onClick={onClose} />
        {point && (
          <div className="row">
            <Fork sessionId={sessionId} point={point} call={start?.status} />
            <SaveAsCase key={point.id} from={{ session: sessionId, event: point.id }} />
          </div>
        )}
      </header>
      <div className="bar">
        <Tabs label="At this event" tabs={TABS} selected={tab} onSelect={setTab} />
        <IconButton icon={ArrowUp} label="Previous event" {...stepTo(event.position - 1)} />
        <IconButton icon={ArrowDown} label="Next event" {...stepTo(event.position + 1)} />
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: It scrolls, so the keyboard must reach it. */}
      <div key={`${event.id} ${tab}`} className="stack" role="tabpanel" aria-label={tab} tabIndex={0}>
        {tab === 'Event' && <EventRecord event={event} />}
        {tab === 'Request' && <Request events={events} eventId={event.id} length={length} />}
        <Problem error={error} />
        {tab === 'Files' && start && <BeforeCall start={start} onSelect={onSelect} />}
        {tab === 'Files' && point && (
          <Files route={`${events}/${point.id}/files`} place={place} onMove={setPlace} />
        )}
      </div>
    </aside>
  );
}
