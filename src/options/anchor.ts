import { types } from 'node:util';
import * as s from './schema.ts';
import { type Calendar, calendarOf } from '../algorithms/calendar.ts';
import { inField, show, WeirgateError } from '../common/errors.ts';

/** A billing date: `'2026-01-31'`, an ISO 8601 time, a `Date` or epoch milliseconds. */
export type Anchor = string | Date | number;

const MAX_CACHED_ANCHORS = 100_000;

/** Smaller numbers are more likely a day of the month or epoch seconds than a time before March 1973. */
const EARLIEST_ANCHOR_MS = 1e11;
const LATEST_ANCHOR_MS = 2 ** 46;

/** Calls bring the same few dates again and again, and reading one is slow. */
const anchoredCalendars = new WeakMap<Calendar, Map<unknown, Calendar>>();

function readAnchor({ unit, timeZone }: Calendar, anchor: unknown): Calendar {
  const plausible =
    (typeof anchor === 'string' && /^\d{4}-\d\d-\d\d([T ].{1,30})?$/.test(anchor)) ||
    (typeof anchor === 'number' && anchor >= EARLIEST_ANCHOR_MS && anchor < LATEST_ANCHOR_MS);
  const value = typeof anchor === 'string' ? anchor.replace(' ', 'T') : Math.floor(anchor as number);
  const calendar = plausible ? calendarOf(unit, timeZone, value) : undefined;
  if (calendar && !Number.isNaN(calendar.origin)) return calendar;
  const fix = `Use a date such as '2026-01-31', an ISO 8601 time, a Date or epoch milliseconds.`;
  throw new WeirgateError('INVALID_ANCHOR', `${show(anchor)} is not a billing date. ${fix}`);
}

/** The same calendar, counted from a billing date. */
export function anchoredAt(calendar: Calendar, anchor: unknown): Calendar {
  const value = types.isDate(anchor) ? anchor.getTime() : anchor;
  let byAnchor = anchoredCalendars.get(calendar);
  if (!byAnchor || byAnchor.size === MAX_CACHED_ANCHORS) anchoredCalendars.set(calendar, (byAnchor = new Map()));
  let anchored = byAnchor.get(value);
  if (!anchored) byAnchor.set(value, (anchored = inField('anchor', () => readAnchor(calendar, value))));
  return anchored;
}

export const ANCHOR_JSON_SCHEMA = { type: ['string', 'integer'], examples: ['2026-01-31'] };

/** Only checks an anchor. `anchoredAt` reads it once its calendar is known. */
export const anchorSchema = s.parsed((anchor) => {
  readAnchor({ unit: 'day', timeZone: 'UTC', origin: 0 }, types.isDate(anchor) ? anchor.getTime() : anchor);
  return anchor;
}, ANCHOR_JSON_SCHEMA);
