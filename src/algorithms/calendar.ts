import { DateTime, IANAZone } from 'luxon';
import type { Algorithm, Periods } from './algorithm.ts';
import { fixedWindow } from './fixed-window.ts';

export type CalendarUnit = 'day' | 'week' | 'month' | 'year';

/** A fixed window whose ends come from a `Calendar`. */
export const calendar: Algorithm = { ...fixedWindow, code: 'c' };

/** The shortest that each period can be, with a daylight-saving change in it. */
export const SHORTEST_PERIOD_MS: Record<CalendarUnit, number> = {
  day: 22 * 3_600_000,
  week: (7 * 24 - 2) * 3_600_000,
  month: (28 * 24 - 2) * 3_600_000,
  year: (365 * 24 - 2) * 3_600_000,
};

/** Midnight on a Monday, the first of January: periods counted from it are the ordinary ones. */
const DEFAULT_ANCHOR = '2001-01-01';

export function isTimeZone(name: string): boolean {
  return IANAZone.isValidZone(name);
}

/** Days, weeks, months or years in one time zone, counted from an anchor. */
export class Calendar implements Periods {
  private readonly unit: CalendarUnit;
  private readonly timeZone: string;
  /** The anchor's wall-clock reading, held in UTC so that adding to it meets no daylight saving. */
  private readonly origin: DateTime;
  private current: readonly [number, number, number] = [0, 0, 0];

  /** `anchor` is an ISO 8601 date or time, local to `timeZone` unless it has an offset, or epoch milliseconds. */
  constructor(unit: CalendarUnit, timeZone: string, anchor: string | number = DEFAULT_ANCHOR) {
    this.unit = unit;
    this.timeZone = timeZone;
    this.origin =
      typeof anchor === 'string' && !/T.*[Z+-]/i.test(anchor)
        ? DateTime.fromISO(anchor, { zone: 'utc' })
        : this.wallClock(typeof anchor === 'string' ? DateTime.fromISO(anchor) : DateTime.fromMillis(anchor));
  }

  get isValid(): boolean {
    return this.origin.isValid;
  }

  around(now: number): readonly [number, number, number] {
    if (now >= this.current[0] && now < this.current[1]) return this.current;
    let index = Math.floor(this.wallClock(DateTime.fromMillis(now)).diff(this.origin, this.unit).as(this.unit));
    let [start, end] = [this.boundary(index), this.boundary(index + 1)];
    while (start > now) [start, end] = [this.boundary(--index), start];
    while (end <= now) [start, end] = [end, this.boundary(++index + 1)];
    return (this.current = [start, end, this.boundary(index + 2)]);
  }

  private wallClock(instant: DateTime): DateTime {
    return instant.setZone(this.timeZone).setZone('utc', { keepLocalTime: true });
  }

  /** Always counted from the origin, so that an anchor on the 31st returns there after a short month. */
  private boundary(index: number): number {
    const local = this.origin.plus({ [this.unit]: index }).setZone(this.timeZone, { keepLocalTime: true });
    return Math.min(...local.getPossibleOffsets().map((candidate) => candidate.toMillis()));
  }
}
