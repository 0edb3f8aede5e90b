import { Calendar, type CalendarUnit, isTimeZone } from '../algorithms/calendar.ts';
import { inField, show, WeirgateError } from './errors.ts';

/** A billing date: `'2026-01-31'`, an ISO 8601 time, a `Date` or epoch milliseconds. */
export type Anchor = string | Date | number;

const MAX_CACHED_ANCHORS = 100_000;

/** Smaller numbers are more likely a day of the month or epoch seconds than a time before March 1973. */
const EARLIEST_ANCHOR_MS = 1e11;
const LATEST_ANCHOR_MS = 2 ** 46;

/** The periods of one calendar limit, for its own anchor and for those that calls bring. */
export class BillingPeriods {
  readonly unit: CalendarUnit;
  readonly timeZone: string;
  readonly standard: Calendar;
  private readonly byAnchor = new Map<unknown, Calendar>();

  constructor(unit: CalendarUnit, timeZone: unknown, anchor: unknown) {
    if (typeof timeZone !== 'string' || !isTimeZone(timeZone)) {
      const problem = `${show(timeZone)} is not a time zone. Use an IANA name such as 'Europe/Berlin' or 'UTC'.`;
      throw new WeirgateError('INVALID_TIME_ZONE', problem, ['timeZone']);
    }
    this.unit = unit;
    this.timeZone = timeZone;
    this.standard = anchor === undefined ? new Calendar(unit, timeZone) : this.from(anchor);
  }

  from(anchor: unknown): Calendar {
    const value = anchor instanceof Date ? anchor.getTime() : anchor;
    let calendar = this.byAnchor.get(value);
    if (!calendar) {
      calendar = inField('anchor', () => this.read(value));
      if (this.byAnchor.size === MAX_CACHED_ANCHORS) this.byAnchor.clear();
      this.byAnchor.set(value, calendar);
    }
    return calendar;
  }

  /** What tells two definitions apart. */
  toJSON(): unknown {
    return [this.unit, this.timeZone, this.standard.around(0)];
  }

  private read(anchor: unknown): Calendar {
    const plausible =
      (typeof anchor === 'string' && /^\d{4}-\d\d-\d\d([T ].{1,30})?$/.test(anchor)) ||
      (typeof anchor === 'number' && anchor >= EARLIEST_ANCHOR_MS && anchor < LATEST_ANCHOR_MS);
    const value = typeof anchor === 'string' ? anchor.replace(' ', 'T') : Math.floor(anchor as number);
    const calendar = plausible ? new Calendar(this.unit, this.timeZone, value) : undefined;
    if (calendar?.isValid) return calendar;
    const fix = `Use a date such as '2026-01-31', an ISO 8601 time, a Date or epoch milliseconds.`;
    throw new WeirgateError('INVALID_ANCHOR', `${show(anchor)} is not a billing date. ${fix}`);
  }
}
