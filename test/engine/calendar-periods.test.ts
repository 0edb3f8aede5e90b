// Counters are stored under these times, so a release must find the same ones as the release before it.
import { expect, it } from 'vitest';
import { calendarOf, type CalendarUnit, periodAround } from '../../src/algorithms/calendar.ts';
import { isTimeZone } from '../../src/algorithms/time-zone.ts';
import { createLimiter } from '../../src/index.ts';
import { manualClock, openRedis } from '../support/stores.ts';

const iso = (time: number) => new Date(time).toISOString().replace(/(:00)?\.000Z$/, 'Z');

it.each<[string, CalendarUnit, string, string | number | undefined, string, string]>([
  [
    'a skipped hour',
    'day',
    'Europe/Berlin',
    '2026-01-01T02:30',
    '2026-03-29T12:00Z',
    '2026-03-29T01:30Z 2026-03-30T00:30Z 2026-03-31T00:30Z',
  ],
  [
    'a repeated hour',
    'day',
    'Europe/Berlin',
    '2026-01-01T02:30',
    '2026-10-25T01:15Z',
    '2026-10-25T00:30Z 2026-10-26T01:30Z 2026-10-27T01:30Z',
  ],
  [
    'a skipped hour in the west',
    'day',
    'America/New_York',
    '2026-01-01T02:00',
    '2026-03-08T07:00Z',
    '2026-03-08T07:00Z 2026-03-09T06:00Z 2026-03-10T06:00Z',
  ],
  [
    'a repeated hour in the west',
    'week',
    'America/New_York',
    '2026-01-04T01:30',
    '2026-11-01T06:00Z',
    '2026-11-01T05:30Z 2026-11-08T06:30Z 2026-11-15T06:30Z',
  ],
  [
    'a skipped midnight',
    'day',
    'America/Santiago',
    undefined,
    '2026-09-06T04:00Z',
    '2026-09-06T04:00Z 2026-09-07T03:00Z 2026-09-08T03:00Z',
  ],
  [
    'a repeated midnight',
    'day',
    'America/Havana',
    undefined,
    '2026-11-01T05:00Z',
    '2026-11-01T04:00Z 2026-11-02T05:00Z 2026-11-03T05:00Z',
  ],
  [
    'a change of half an hour',
    'day',
    'Australia/Lord_Howe',
    '2026-01-01T02:15',
    '2026-10-03T20:00Z',
    '2026-10-03T15:45Z 2026-10-04T15:15Z 2026-10-05T15:15Z',
  ],
  [
    'a change of two hours',
    'day',
    'Antarctica/Troll',
    '2026-01-01T02:00',
    '2026-10-25T01:00Z',
    '2026-10-25T00:00Z 2026-10-26T02:00Z 2026-10-27T02:00Z',
  ],
  [
    'a skipped day',
    'day',
    'Pacific/Apia',
    undefined,
    '2011-12-30T09:00Z',
    '2011-12-29T10:00Z 2011-12-30T10:00Z 2011-12-30T10:00Z',
  ],
  [
    'the 31st',
    'month',
    'UTC',
    '2026-01-31',
    '2026-03-01T00:00Z',
    '2026-02-28T00:00Z 2026-03-31T00:00Z 2026-04-30T00:00Z',
  ],
  [
    'the 29th of February',
    'year',
    'Asia/Kathmandu',
    '2024-02-29',
    '2027-03-01T00:00Z',
    '2027-02-27T18:15Z 2028-02-28T18:15Z 2029-02-27T18:15Z',
  ],
  [
    'a time before the anchor',
    'month',
    'Pacific/Kiritimati',
    '2030-05-31T23:59',
    '2026-02-28T09:58Z',
    '2026-01-31T09:59Z 2026-02-28T09:59Z 2026-03-31T09:59Z',
  ],
  [
    'the default week',
    'week',
    'Pacific/Chatham',
    undefined,
    '2026-04-05T00:00Z',
    '2026-03-29T10:15Z 2026-04-05T11:15Z 2026-04-12T11:15Z',
  ],
  [
    'epoch milliseconds',
    'month',
    'America/St_Johns',
    1769817600123,
    '2026-07-01T00:00Z',
    '2026-06-30T23:00:00.123Z 2026-07-30T23:00:00.123Z 2026-08-30T23:00:00.123Z',
  ],
])('finds the periods around %s', (_, unit, timeZone, anchor, now, boundaries) => {
  expect(
    periodAround(calendarOf(unit, timeZone, anchor), Date.parse(now))
      .map(iso)
      .join(' '),
  ).toBe(boundaries);
});

it.each([
  ['2026-01-31', '2026-01-31T00:00'],
  ['2026-01-31T09', '2026-01-31T09:00'],
  ['2026-01-31T0930', '2026-01-31T09:30'],
  ['2026-01-31T24:00', '2026-02-01T00:00'],
  ['2026-01-31T09:30:15,1239', '2026-01-31T09:30:15.123'],
  ['2026-07-31T23:30z', '2026-08-01T01:30'],
  ['2026-01-31T09:30+0545', '2026-01-31T04:45'],
  ['2026-01-31T09:30-00:30', '2026-01-31T11:00'],
  ['2026-01-31T09:30-08', '2026-01-31T18:30'],
  ['1880-01-01T00:00Z', '1880-01-01T00:53:28'],
  ['2026-01-31T09:30+09:00[Asia/Tokyo]', '2026-01-31T01:30'],
  ['2026-01-31T09:30[Asia/Tokyo]', '2026-01-31T01:30'],
  ['2026-03-15T00:00[Europe/Berlin]', '2026-03-15T00:00'],
  ['2026-01-31T09:30Z[Asia/Tokyo]', '2026-01-31T10:30'],
  ['2026-10-25T01:30+00:00[Europe/London]', '2026-10-25T02:30'],
  ['2026-11-01T01:30-05:00[America/New_York]', '2026-11-01T07:30'],
  ['2026-10-25T02:30+01:00[Europe/Paris]', '2026-10-25T02:30'],
  ['2026-10-25T02:30+02:00[Europe/Paris]', '2026-10-25T02:30'],
])('reads the anchor %s as %s in Berlin', (anchor, wallClock) => {
  expect(iso(calendarOf('day', 'Europe/Berlin', anchor).origin)).toBe(`${wallClock}Z`);
});

it.each([
  '2026-02-29',
  '2026-13-01',
  '2026-01-00',
  '2026-01-31T24:01',
  '2026-01-31T09:60',
  '2026-01-31T23:59:60',
  '2026-01-31T9:30',
  '2026-01-31T09:30 +01:00',
  '2026-01-31T09:30[No/Where]',
])('cannot read the anchor %s', (anchor) => {
  expect(calendarOf('day', 'UTC', anchor).origin).toBeNaN();
});

it('knows a zone in any case', () => {
  expect(['UTC', 'utc', 'europe/BERLIN', 'US/Pacific', '', 'local', 'UTC+3'].filter(isTimeZone)).toEqual([
    'UTC',
    'utc',
    'europe/BERLIN',
    'US/Pacific',
  ]);
});

it('keeps the usage that 0.1.0 stored under a zone in brackets, until that period ends', async () => {
  const clock = manualClock(Date.parse('2026-04-01T00:00Z'));
  const limit = { rate: '5/month', algorithm: 'calendar', timeZone: 'Europe/Berlin' } as const;
  const limiter = createLimiter({ name: 'api', store: openRedis({ clock }), limit });
  const periodEnd = async () => {
    const { remaining, resetMs } = await limiter.take('ann', { anchor: '2026-03-15T00:00[Europe/Berlin]' });
    return [remaining, iso(clock.now + resetMs)];
  };
  // 0.1.0 read that anchor as this one.
  await limiter.take('ann', { anchor: '2026-03-14T23:00', cost: 3 });
  expect(await periodEnd()).toEqual([1, '2026-04-14T21:00Z']);
  clock.now = Date.parse('2026-04-20T00:00Z');
  expect(await periodEnd()).toEqual([4, '2026-05-14T22:00Z']);
});
