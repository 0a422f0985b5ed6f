// What a log says of people's visits to its sandboxes. The console imports this file too.

import type { Logged, LoggedEvent } from './events.js';

export const VISIT_BOUNDS = ['visit.opened', 'visit.closed'];

export interface PastVisit {
  opened: Logged<'visit.opened'>;
  /** Absent while it is open, and if the server crashed or the session was archived first. */
  closed?: Logged<'visit.closed'>;
}

/** In the order of their openings among `events`. */
export function visitsIn(events: LoggedEvent[]): PastVisit[] {
  const ends = new Map(
    events.filter((event) => event.type === 'visit.closed').map((end) => [end.visit_id, end]),
  );
  return events
    .filter((event) => event.type === 'visit.opened')
    .map((opened) => ({ opened, closed: ends.get(opened.visit_id) }));
}

export function describeVisit({ opened: { kind, command = [], path } }: PastVisit): string {
  if (kind === 'run') return command.join(' ');
  return `${kind === 'upload' ? 'Copy to' : 'Copy from'} ${path}`;
}

export function describeEnding({ closed }: PastVisit): string {
  if (!closed) return 'Not closed';
  return closed.reason ?? `Exit code ${closed.exit_code}`;
}

/** The query of the log that gives `recordingIn` its events. */
export function recordingQuery({ opened, closed }: PastVisit): {
  types: string[];
  from: number;
  to?: number;
} {
  return { types: ['visit.output'], from: opened.position, to: closed?.position };
}

/** It may hold any escape sequence. */
export function recordingIn(events: LoggedEvent[], { opened }: PastVisit): string {
  return events
    .filter((event) => event.type === 'visit.output')
    .filter(({ visit_id }) => visit_id === opened.visit_id)
    .map(({ text, left_out }) => (left_out ? `\r\n[${left_out} characters were not kept]\r\n${text}` : text))
    .join('');
}
