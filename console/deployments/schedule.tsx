import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { type ReactNode, useId } from 'react';
import { api, statusOf } from '../api/client.js';
import { dateAndTime } from '../format.js';
import { recordOf } from '../json.js';
import { Choice, Group, TEXT, Text } from '../resources/controls.js';
import { type Slot, textIn } from '../resources/slot.js';
import { fieldProblemsOf } from '../ui/field-problems.js';
import { Problem } from '../ui/states.js';

const WEEKDAYS = ['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'];
const HOURLY = '0 * * * *';
const OTHER = 'other';
/** By the last three fields of their expressions. */
const DAYS: Record<string, string> = {
  '* * *': 'Every day',
  '* * 1-5': 'Every weekday',
  ...Object.fromEntries(WEEKDAYS.map((day, index) => [`* * ${(index + 1) % 7}`, `Every ${day}`])),
  '1 * *': 'On the first of each month',
};
const REPEATS = { '': 'Only when asked', [HOURLY]: 'Every hour', ...DAYS, [OTHER]: 'By a cron expression' };

/** The days and the time of day, if the expression is as simple as that. */
function partsOf(expression: string): { days: string; time: string } | undefined {
  const [, minute = '', hour = '', days = ''] = /^(\d\d?) (\d\d?) (.+)$/.exec(expression) ?? [];
  if (!Object.hasOwn(DAYS, days)) return undefined;
  return { days, time: `${hour.padStart(2, '0')}:${minute.padStart(2, '0')}` };
}

function expressionOf(days: string, time: string): string {
  if (!time) throw new Error('Give a time of day.');
  const [hour, minute] = time.split(':').map(Number);
  return `${minute} ${hour} ${days}`;
}

/** By the clock of the schedule's own zone. */
export function NextRuns({ times, timezone }: { times: string[]; timezone: string }): ReactNode {
  return (
    <ol className="next-runs" aria-label="Next runs">
      {times.map((at) => (
        <li key={at}>
          <time dateTime={at} title={`${new Date(at).toLocaleString()} where you are`}>
            {dateAndTime(at, timezone)}
          </time>
        </li>
      ))}
    </ol>
  );
}

/** The server works out the times, so they are those at which it would run. */
function usePreview(expression: string, timezone: string, enabled: boolean) {
  return useQuery({
    queryKey: ['schedule', expression, timezone],
    async queryFn({ signal }) {
      const options = { query: { expression, timezone }, signal };
      const preview = await api.get<{ upcoming_runs_at: string[] }>('/v1/schedule_preview', options);
      return { times: preview.upcoming_runs_at, timezone };
    },
    enabled,
    placeholderData: keepPreviousData,
  });
}

export function Schedule({ slot }: { slot: Slot }): ReactNode {
  const [expression, zone, zones] = [slot.at('expression'), slot.at('timezone'), useId()];
  const isScheduled = slot.value != null;
  const { data, error } = usePreview(expression.text, zone.text, isScheduled);
  const problems = fieldProblemsOf(error, ['expression', 'timezone']).byField;
  const parts = partsOf(expression.text);
  const repeat = parts?.days ?? (expression.text === HOURLY ? HOURLY : OTHER);
  const choose = (chosen: string): void => {
    const usual = { type: 'cron', timezone: Intl.DateTimeFormat().resolvedOptions().timeZone };
    const fixed = chosen === HOURLY ? HOURLY : '*/30 9-17 * * 1-5';
    const written = Object.hasOwn(DAYS, chosen) ? expressionOf(chosen, parts?.time ?? '09:00') : fixed;
    slot.set(chosen ? { ...usual, ...recordOf(slot.value), expression: written } : undefined);
  };
  return (
    <Group title="Schedule" about={slot.name}>
      <div className="pair">
        <Choice
          label="Runs"
          options={REPEATS}
          slot={{ name: '', value: isScheduled ? repeat : '', set: (chosen) => choose(textIn(chosen)) }}
        />
        {parts && (
          <Text
            label="At"
            type="time"
            slot={{ name: '', value: expression.value, set: (value) => expression.set(value) }}
            notation={{ show: () => parts.time, read: (time) => expressionOf(parts.days, time) }}
          />
        )}
      </div>
      {isScheduled && (
        <>
          <div className="pair">
            <Text
              label="Cron expression"
              slot={expression}
              notation={TEXT}
              className="mono"
              problem={problems.get('expression')}
              hint="Minute, hour, day of month, month and day of week."
            />
            <Text
              label="Time zone"
              slot={zone}
              notation={TEXT}
              list={zones}
              problem={problems.get('timezone')}
            />
          </div>
          <datalist id={zones}>
            {[...new Set(['UTC', ...Intl.supportedValuesOf('timeZone')])].map((name) => (
              <option key={name} value={name} />
            ))}
          </datalist>
          {data && !error && (
            <div className="field">
              <span className="muted">Next runs, in {data.timezone}</span>
              <NextRuns {...data} />
            </div>
          )}
          <Problem error={statusOf(error) !== 400 && error} />
        </>
      )}
    </Group>
  );
}
