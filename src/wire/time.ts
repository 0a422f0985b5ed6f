import { CLOCK_SLACK_MS } from '../base/clock.js';

/** RFC 3339 in UTC with six decimals. The fixed width makes text order the same as time order. */
export type Timestamp = string;

/** Formatting a date is slow, and most times fall in the same second as the last. */
let last = { second: Number.NaN, text: '' };

export function toTimestamp(micros: number): Timestamp {
  const second = Math.floor(micros / 1e6);
  if (second !== last.second) last = { second, text: new Date(second * 1000).toISOString().slice(0, -4) };
  return `${last.text}${String(micros - second * 1e6).padStart(6, '0')}Z`;
}

export function toMicros(time: Timestamp): number {
  return Date.parse(time) * 1000 + Number(time.slice(23, 26));
}

/** Any RFC 3339 time, in the one form that is stored. */
export function normalizeTime(rfc3339: string): Timestamp {
  const fraction = /\.(\d+)/.exec(rfc3339)?.[1] ?? '';
  // An offset can carry a time past the years that have four digits.
  const millis = Math.min(Math.max(Date.parse(rfc3339), 0), Date.UTC(9999, 11, 31));
  return `${new Date(millis).toISOString().slice(0, 19)}.${fraction.padEnd(6, '0').slice(0, 6)}Z`;
}

let latest = 0;

/** The time. It is later than the last that this process gave out, unless the clock has been set back. */
export function now(): Timestamp {
  const clock = Date.now() * 1000;
  latest = latest - clock > CLOCK_SLACK_MS * 1000 ? clock : Math.max(clock, latest + 1);
  return toTimestamp(latest);
}

/** Whether a time that was once the present came from a clock that has since been set back. */
export function isFromFastClock(time: Timestamp): boolean {
  return Date.parse(time) - Date.now() > CLOCK_SLACK_MS;
}

/** The time, or just past `earlier` if that is later. For what is put in order by its time, whatever the clock does. */
export function nowAfter(earlier: Timestamp): Timestamp {
  const time = now();
  return time > earlier ? time : toTimestamp(toMicros(earlier) + 1);
}

export function after(time: Timestamp, millis: number): Timestamp {
  return toTimestamp(toMicros(time) + millis * 1000);
}

export function atMillis(millis: number): Timestamp {
  return toTimestamp(Math.round(millis) * 1000);
}

export function fromNow(millis: number): Timestamp {
  return atMillis(Date.now() + millis);
}

export function secondsBetween(from: Timestamp, to: Timestamp): number {
  return (toMicros(to) - toMicros(from)) / 1e6;
}
