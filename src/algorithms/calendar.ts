import { readIsoTime } from './iso-time.ts';
import { DAY_MS, instantOf, wallClockAt } from './time-zone.ts';

export type CalendarUnit = 'day' | 'week' | 'month' | 'year';

/** Days, weeks, months or years in one time zone, counted from an anchor. */
export interface Calendar {
  readonly unit: CalendarUnit;
  readonly timeZone: string;
  /** The anchor's wall-clock time as if it were UTC, so that adding to it meets no daylight saving. NaN if unreadable. */
  readonly origin: number;
}

type Period = readonly [start: number, end: number, nextEnd: number];

/** The shortest that each period can be, with a daylight-saving change in it. */
export const SHORTEST_PERIOD_MS: Record<CalendarUnit, number> = {
  day: 22 * 3_600_000,
  week: (7 * 24 - 2) * 3_600_000,
  month: (28 * 24 - 2) * 3_600_000,
  year: (365 * 24 - 2) * 3_600_000,
};

const MEAN_PERIOD_MS: Record<CalendarUnit, number> = {
  day: DAY_MS,
  week: 7 * DAY_MS,
  month: (365.2425 / 12) * DAY_MS,
  year: 365.2425 * DAY_MS,
};

/** Midnight on a Monday, the first of January: periods counted from it are the ordinary ones. */
const DEFAULT_ANCHOR = '2001-01-01';

/** Working a period out takes far longer than a decision. */
const latestPeriods = new WeakMap<Calendar, Period>();

/** `anchor` is an ISO 8601 date or time, local to `timeZone` unless it has an offset, or epoch milliseconds. */
export function calendarOf(unit: CalendarUnit, timeZone: string, anchor: string | number = DEFAULT_ANCHOR): Calendar {
  const origin = typeof anchor === 'string' ? readIsoTime(anchor, timeZone) : wallClockAt(anchor, timeZone);
  return { unit, timeZone, origin };
}

/** The start and end of the period that holds `now`, and the end of the next one. */
export function periodAround(calendar: Calendar, now: number): Period {
  let period = latestPeriods.get(calendar);
  if (!period || now < period[0] || now >= period[1]) latestPeriods.set(calendar, (period = findPeriod(calendar, now)));
  return period;
}

/** A day that the month lacks becomes its last. */
function addMonths(wallClock: number, months: number): number {
  const date = new Date(wallClock);
  const day = date.getUTCDate();
  date.setUTCMonth(date.getUTCMonth() + months + 1, 0);
  return date.setUTCDate(Math.min(day, date.getUTCDate()));
}

function addPeriods(wallClock: number, unit: CalendarUnit, count: number): number {
  if (unit === 'day' || unit === 'week') return wallClock + count * MEAN_PERIOD_MS[unit];
  return addMonths(wallClock, unit === 'year' ? 12 * count : count);
}

function findPeriod({ unit, timeZone, origin }: Calendar, now: number): Period {
  // Always counted from the origin, so that an anchor on the 31st returns there after a short month.
  const boundary = (index: number): number => instantOf(addPeriods(origin, unit, index), timeZone);
  let index = Math.floor((wallClockAt(now, timeZone) - origin) / MEAN_PERIOD_MS[unit]);
  let [start, end] = [boundary(index), boundary(index + 1)];
  while (start > now) [start, end] = [boundary(--index), start];
  while (end <= now) [start, end] = [end, boundary(++index + 1)];
  return [start, end, boundary(index + 2)];
}
