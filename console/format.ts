import type { SessionCreateParams } from '@anthropic-ai/sdk/resources/beta/sessions/sessions';

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const dollars = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD' });
const relative = new Intl.RelativeTimeFormat('en', { style: 'narrow' });

export const ROLES = { admin: 'Admin', member: 'Member', read_only: 'Read-only', worker: 'Worker' };

/** 12,345 as "12.3K". */
export function count(number: number): string {
  return compact.format(number);
}

export function cost(cents: number): string {
  return cents > 0 && cents < 0.5 ? '<$0.01' : dollars.format(cents / 100);
}

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), 3);
  return `${Number((size / 1000 ** power).toFixed(1))} ${['B', 'kB', 'MB', 'GB'][power]}`;
}

export function duration(millis: number): string {
  const seconds = Math.round(millis / 1000);
  if (millis < 999.5) return `${Math.round(millis)} ms`;
  if (seconds < 60) return `${(millis / 1000).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/** Such as "Mon, Jan 4, 9:00 AM", with the year if it is another. */
export function dateAndTime(time: string, timeZone?: string, now = Date.now()): string {
  const date = new Date(time);
  const day = { weekday: 'short', month: 'short', day: 'numeric', year: yearFormat(date, now) } as const;
  return date.toLocaleString([], { ...day, hour: 'numeric', minute: '2-digit', timeZone });
}

/** Such as "Jan 4, 9:00:05 AM", with the year if it is another. */
export function dateAndSecond(time: string, now = Date.now()): string {
  const date = new Date(time);
  const day = date.toLocaleDateString([], { month: 'short', day: 'numeric', year: yearFormat(date, now) });
  return `${day}, ${date.toLocaleTimeString()}`;
}

function yearFormat(date: Date, now: number): 'numeric' | undefined {
  return date.getFullYear() === new Date(now).getFullYear() ? undefined : 'numeric';
}

/** How far off a time is, if it is today or within the hour. Otherwise its date. */
export function ago(time: string, now: number): string {
  const ahead = Date.parse(time) - now;
  if (Math.abs(ahead) < 60_000) return ahead > 5000 ? 'in a moment' : 'just now';
  if (Math.abs(ahead) < 3_600_000) return relative.format(Math.trunc(ahead / 60_000), 'minute');
  const isToday = new Date(time).toDateString() === new Date(now).toDateString();
  return isToday ? relative.format(Math.trunc(ahead / 3_600_000), 'hour') : dateAndTime(time, undefined, now);
}

/** The budget of so many dollars. None, if nothing was typed. */
export function budgetOf(dollars: string): SessionCreateParams['budget'] {
  const amount = String(Math.round(Number(dollars) * 100));
  return dollars ? { type: 'limit', max_list_cost: { amount, currency: 'USD' } } : undefined;
}

export const ASYNC_TOOLS = 'Async tools: run scripts, and take messages while calls are open';
