import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { toDeployment } from '../../src/services/deployments/saved.js';
import { CronTimes, cronSchedule } from '../../src/wire/cron.js';
import { parse } from '../../src/wire/parse.js';

const MINUTE = 60_000;
const timesOf = (expression, timezone = 'UTC') =>
  new CronTimes(parse(cronSchedule, { type: 'cron', expression, timezone }));

function following(times: CronTimes, from: number, count: number) {
  const found = [];
  while (found.length < count) found.push(times.firstAfter(found.at(-1) ?? from));
  return found;
}

test.for([
  ['a skipped time does not come', '30 2 * * *', 'America/New_York', '2027-03-13', '03-13T07:30 03-15T06:30'],
  [
    'a repeated time comes twice',
    '30 1 * * *',
    'America/New_York',
    '2027-11-07',
    '11-07T05:30 11-07T06:30 11-08T06:30',
  ],
  [
    'a repeated time comes twice, seen from afar',
    '30 2 31 10 *',
    'Europe/Paris',
    '2027-01-01',
    '10-31T00:30 10-31T01:30',
  ],
  [
    'half an hour is repeated',
    '15,45 1 * * *',
    'Australia/Lord_Howe',
    '2027-04-03',
    '04-03T14:15 04-03T14:45 04-03T15:15 04-04T14:45',
  ],
  ['midnight is skipped', '0 0 * * *', 'America/Havana', '2027-03-13', '03-13T05:00 03-15T04:00'],
  ['a whole day is skipped', '0 12 * * *', 'Pacific/Apia', '2011-12-29', '12-29T22:00 12-30T22:00'],
  ['an offset has minutes', '0 9 * * *', 'Asia/Kathmandu', '2027-01-01', '01-01T03:15'],
  ['0 is Sunday', '0 0 * * 0', 'UTC', '2027-02-05', '02-07T00:00 02-14T00:00'],
  ['7 is Sunday', '0 0 * * 6-7', 'UTC', '2027-02-05', '02-06T00:00 02-07T00:00 02-13T00:00'],
  ['either kind of day matches', '0 0 10 * 1', 'UTC', '2027-02-05', '02-08T00:00 02-10T00:00 02-15T00:00'],
  ['names may hold L and W', '0 0 * JUL wed', 'UTC', '2027-02-05', '07-07T00:00'],
  ['spacing does not matter', ' 00\t09  * * *\r\n', 'UTC', '2027-02-05', '02-05T09:00'],
])('%s', ([, expression, zone, from, expected]) => {
  const found = following(timesOf(expression, zone), Date.parse(from), expected.split(' ').length);
  expect(found.map((time) => new Date(time).toISOString().slice(5, 16)).join(' ')).toBe(expected);
});

test.for([
  ['America/New_York', '2027-03-14'],
  ['America/New_York', '2027-11-07'],
  ['America/Santiago', '2027-04-04'],
  ['Australia/Lord_Howe', '2027-04-03'],
  ['Australia/Lord_Howe', '2027-10-02'],
  ['Antarctica/Troll', '2027-10-31'],
])('the times are those at which a clock in %s shows them, around %s', ([timeZone, day]) => {
  const clock = new Intl.DateTimeFormat('en-GB', { timeZone, timeStyle: 'short' });
  const start = Date.parse(day) - 1440 * MINUTE;
  const readings = Array.from({ length: 4 * 96 }, (_, index) => start + index * 15 * MINUTE).map((time) => [
    time,
    ...clock.format(time).split(':').map(Number),
  ]);
  const some = (...values) => fc.subarray(values, { minLength: 1 });
  fc.assert(
    fc.property(some(0, 1, 2, 3, 23), some(0, 15, 30, 45), fc.nat(2880), (hours, minutes, skipped) => {
      const from = start + skipped * MINUTE;
      const expected = readings
        .filter(([time, hour, minute]) => time > from && hours.includes(hour) && minutes.includes(minute))
        .map(([time]) => time);
      const times = timesOf(`${minutes} ${hours} * * *`, timeZone);
      expect(following(times, from, expected.length)).toEqual(expected);
      expect(times.lastBetween(from, readings.at(-1)[0])).toBe(expected.at(-1));
    }),
    { seed: 1, numRuns: 20 },
  );
});

test('the upcoming times follow the clock, forward and back', () => {
  const clock = vi.spyOn(Date, 'now');
  onTestFinished(() => clock.mockRestore());
  const schedule = { type: 'cron', expression: '0 * * * *', timezone: 'UTC' };
  const firsts = ['09:00', '09:59', '10:00', '08:30'].map((time) => {
    clock.mockReturnValue(Date.parse(`2027-01-01T${time}Z`));
    return toDeployment({ schedule, archived_at: null }).schedule.upcoming_runs_at[0].slice(11, 16);
  });
  expect(firsts).toEqual(['10:00', '10:00', '11:00', '09:00']);
});

test.for([
  ['0 0 9 * * *', 'five fields'],
  ['@daily', 'five fields'],
  ['', 'five fields'],
  ['0 0 L * *', 'not supported'],
  ['0 0 15W * *', 'not supported'],
  ['0 0 * * 1#2', 'not supported'],
  ['0 0 ? * 1', 'not supported'],
  ['0 0 1 * +1', 'not supported'],
  ['60 * * * *', 'minute'],
  ['0 0 * * 8', 'dayOfWeek'],
  ['*/0 * * * *', 'stepping'],
  ['0 0 * * abc', 'illegal'],
  ['0 0 30 2 *', 'No date matches'],
])('the expression "%s" is refused', ([expression, text]) => {
  expect(() => timesOf(expression)).toThrow(new RegExp(`^expression: .*${text}`));
});

test.for(['', 'Mars/Olympus', '+02:00', 'BST', 'ist'])('the time zone "%s" is refused', (zone) => {
  expect(() => timesOf('* * * * *', zone)).toThrow('timezone: Must be an IANA time zone');
});
