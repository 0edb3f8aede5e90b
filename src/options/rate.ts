import type { CalendarUnit } from '../algorithms/calendar.ts';
import { DAY_MS, durationFromText } from './duration.ts';
import { show, WeirgateError } from '../common/errors.ts';
import { MAX_COUNT } from '../common/values.ts';

const MAX_WINDOW_MS = 366 * DAY_MS;

const RATE = /^([\d,_ ]*\d) ?(k?) ?(?:(?:r|reqs?|requests?|calls?|hits?|tokens?) ?)?(?:\/|per |every )(.+)$/;
const COUNT = /^(\d+|[1-9]\d{0,2}([,_ ]\d{3})+)$/;
const LONG_UNITS: [RegExp, CalendarUnit][] = [
  [/^1 ?(mo|mos|months?)$/, 'month'],
  [/^1 ?(y|yrs?|years?)$/, 'year'],
];

function invalid(rate: unknown, fix: string): WeirgateError {
  return new WeirgateError('INVALID_RATE', `${show(rate)} is not a usable rate. ${fix}`);
}

function split(rate: unknown): { count: number; period: string } {
  const text = typeof rate === 'string' && rate.length <= 200 ? rate.trim().toLowerCase().replace(/\s+/g, ' ') : '';
  const [, digits = '', thousands, rest] = RATE.exec(text) ?? [];
  if (!COUNT.test(digits)) {
    throw invalid(rate, `Write a whole count and a window, such as '100/1m', '10/s' or '1,000/day'.`);
  }
  const count = Number(digits.replace(/\D/g, '')) * (thousands ? 1000 : 1);
  if (count < 1 || count > MAX_COUNT) throw invalid(rate, 'The count must be from 1 to 10^15.');
  return { count, period: rest.trim().replace(/^(?=[a-z])/, '1') };
}

export function parseRate(rate: unknown): { count: number; windowMs: number } {
  const { count, period } = split(rate);
  if (/mo(nth)?s?$|y(ea)?rs?$|[\d ]y$/.test(period)) {
    const fix = `use { rate: '${count}/month', algorithm: 'calendar' }, or a number of days such as '${count}/30d'`;
    throw invalid(rate, `Months and years differ in length: ${fix}.`);
  }
  const windowMs = durationFromText(period);
  if (!Number.isInteger(windowMs)) {
    throw invalid(rate, `Give the window a unit (ms, s, m, h, d, w), such as '${count}/60s' or '${count}/15 minutes'.`);
  }
  if (windowMs < 1 || windowMs > MAX_WINDOW_MS) throw invalid(rate, 'The window must be from 1 ms to 366 days.');
  return { count, windowMs };
}

export function parseCalendarRate(rate: unknown): { count: number; unit: CalendarUnit } {
  const { count, period } = split(rate);
  const ms = durationFromText(period);
  const unit = ms === DAY_MS ? 'day' : ms === 7 * DAY_MS ? 'week' : LONG_UNITS.find(([name]) => name.test(period))?.[1];
  if (!unit) throw invalid(rate, `A calendar quota is per day, week, month or year, such as '${count}/month'.`);
  return { count, unit };
}
