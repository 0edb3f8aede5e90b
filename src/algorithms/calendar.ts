import { DateTime, IANAZone } from 'luxon';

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

/** Midnight on a Monday, the first of January: periods counted from it are the ordinary ones. */
const DEFAULT_ANCHOR = '2001-01-01';

/** Working a period out takes far longer than a decision. */
const latestPeriods = new WeakMap<Calendar, Period>();

export function isTimeZone(name: string): boolean {
  return IANAZone.isValidZone(name);
}

function wallClock(instant: DateTime, timeZone: string): DateTime {
  return instant.setZone(timeZone).setZone('utc', { keepLocalTime: true });
}

/** `anchor` is an ISO 8601 date or time, local to `timeZone` unless it has an offset, or epoch milliseconds. */
export function calendarOf(unit: CalendarUnit, timeZone: string, anchor: string | number = DEFAULT_ANCHOR): Calendar {
  const origin =
    typeof anchor === 'string' && !/T.*[Z+-]/i.test(anchor)
      ? DateTime.fromISO(anchor, { zone: 'utc' })
      : wallClock(typeof anchor === 'string' ? DateTime.fromISO(anchor) : DateTime.fromMillis(anchor), timeZone);
  return { unit, timeZone, origin: origin.toMillis() };
}

/** The start and end of the period that holds `now`, and the end of the next one. */
export function periodAround(calendar: Calendar, now: number): Period {
  let period = latestPeriods.get(calendar);
  if (!period || now < period[0] || now >= period[1]) latestPeriods.set(calendar, (period = findPeriod(calendar, now)));
  return period;
}

function findPeriod({ unit, timeZone, origin: originMs }: Calendar, now: number): Period {
  const origin = DateTime.fromMillis(originMs, { zone: 'utc' });
  // Always counted from the origin, so that an anchor on the 31st returns there after a short month.
  const boundary = (index: number): number => {
    const local = origin.plus({ [unit]: index }).setZone(timeZone, { keepLocalTime: true });
    return Math.min(...local.getPossibleOffsets().map((candidate) => candidate.toMillis()));
  };
  let index = Math.floor(wallClock(DateTime.fromMillis(now), timeZone).diff(origin, unit).as(unit));
  let [start, end] = [boundary(index), boundary(index + 1)];
  while (start > now) [start, end] = [boundary(--index), start];
  while (end <= now) [start, end] = [end, boundary(++index + 1)];
  return [start, end, boundary(index + 2)];
}
