import { expect, test } from 'vitest';
import { ago, dateAndSecond } from '../../console/format.js';

test('a time on another day shows its date, unless it is within the hour', () => {
  const at = (day: number, hour: number, minute = 0) => new Date(2027, 0, day, hour, minute);
  const seen = (time: Date, now: Date) => ago(time.toISOString(), Number(now));
  expect(seen(at(4, 9), at(2, 15))).toMatch(/^Mon, Jan 4, 9:00\sAM$/);
  expect(seen(at(1, 22), at(2, 3))).toMatch(/^Fri, Jan 1, 10:00\sPM$/);
  expect(seen(at(-1, 9), at(2, 3))).toContain('2026');
  expect(seen(at(2, 9), at(2, 15))).toBe('6h ago');
  expect(seen(at(1, 23, 50), at(2, 0, 10))).toBe('20m ago');
});

test("an event's time has its date and its second", () => {
  const time = new Date(2027, 0, 4, 9, 0, 5).toISOString();
  expect(dateAndSecond(time, Date.parse(time))).toMatch(/^Jan 4, 9:00:05\sAM$/);
  expect(dateAndSecond(time, Date.parse('2028-06-01'))).toContain('2027');
});
