// Five-field cron by the wall clock: a time that daylight saving skips never comes, and one that it repeats comes twice.
// croner would move the first and drop the second. So it is only asked about a clock that never changes.

import { Cron } from 'croner';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { DAY_MS } from '../base/units.js';
import { messageOf } from './errors.js';

/** No change of the clocks is larger, and no two are closer together. */

const ITEM = /^(\*|(\d+|[a-z]{3})(-(\d+|[a-z]{3}))?)(\/\d+)?$/i;
/** Node takes more abbreviations than IANA has, and would read BST as Bangladesh. */
const NOT_IANA = /^(?!CET|EET|EST|GMT|HST|MET|MST|PRC|ROC|ROK|UCT|UTC|WET)[a-z]{3}$|^[^a-z]/i;

const offsetFormats = new LRUCache<string, Intl.DateTimeFormat>({
  max: 1000,
  memoMethod: (timeZone) => new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' }),
});

export const cronSchedule = z.strictObject({
  type: z.literal('cron'),
  expression: z
    .string()
    .max(256, { abort: true })
    .superRefine((expression, context) => {
      const fault = faultOf(expression);
      if (fault) context.addIssue(fault);
    }),
  timezone: z.string().refine(isZone, 'Must be an IANA time zone, such as "Europe/Paris" or "UTC"'),
});

export type CronSchedule = z.output<typeof cronSchedule>;

/** The times of a schedule, in milliseconds since the epoch. */
export class CronTimes {
  private readonly cron: Cron;
  private readonly offsets: Intl.DateTimeFormat;

  constructor({ expression, timezone }: CronSchedule) {
    this.cron = steadyCron(expression);
    this.offsets = offsetFormats.memo(timezone);
  }

  firstAfter(time: number): number {
    for (let from = time + 1; ; ) {
      const offset = this.offsetAt(from);
      const match = Number(this.cron.nextRun(new Date(from + offset - 1))) - offset;
      const horizon = Math.min(match, from + DAY_MS);
      const hasChanged = (at: number): boolean => this.offsetAt(at) !== offset;
      if (hasChanged(horizon)) from = earliest(from, horizon, hasChanged);
      else if (horizon === match) return match;
      else from = Math.max(horizon, match - DAY_MS);
    }
  }

  /** The last one up to `to`, or `from` if there is none after that. */
  lastBetween(from: number, to: number): number {
    return earliest(from - 1, to, (time) => this.firstAfter(time) > to);
  }

  private offsetAt(time: number): number {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(this.offsets.format(time)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  }
}

/** The first time after `from` at which something holds. It holds from then until `to`. */
function earliest(from: number, to: number, holds: (time: number) => boolean): number {
  if (to - from <= 1) return to;
  const middle = Math.floor((from + to) / 2);
  return holds(middle) ? earliest(from, middle, holds) : earliest(middle, to, holds);
}

function steadyCron(expression: string): Cron {
  return new Cron(expression.trim(), { utcOffset: 0 });
}

function faultOf(expression: string): string | undefined {
  const fields = expression.trim().split(/\s+/);
  if (fields.length !== 5)
    return 'Must have five fields: minute, hour, day of month, month and day of week, such as "0 9 * * 1-5"';
  if (!fields.flatMap((field) => field.split(',')).every((item) => ITEM.test(item)))
    return 'Must hold only numbers, names, *, ranges, steps and lists. L, W, # and ? are not supported';
  try {
    return steadyCron(expression).nextRun() ? undefined : 'No date matches it';
  } catch (error) {
    return messageOf(error).replace(/^CronPattern: /, '');
  }
}

function isZone(name: string): boolean {
  try {
    offsetFormats.memo(name);
    return !NOT_IANA.test(name);
  } catch {
    return false;
  }
}
