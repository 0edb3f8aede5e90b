import type { CalendarUnit } from '../algorithms/calendar.ts';
import { DAY_MS, durationFromText } from './duration.ts';
import { show, WeirgateError } from '../common/errors.ts';
import { MAX_COUNT } from '../common/values.ts';

const MAX_WINDOW_MS = 366 * DAY_MS;

const RATE =
  /^([\d,_ ]*\d)?(?:\.(\d{1,6}))? ?(k?) ?(?:(?:r|reqs?|requests?|calls?|hits?|tokens?) ?)?(?:\/|per |every )(.+)$/;
const COUNT = /^(\d+|[1-9]\d{0,2}([,_ ]\d{3})+)$/;
const LONG_UNITS: [RegExp, CalendarUnit][] = [
  [/^1 ?(mo|mos|months?)$/, 'month'],
  [/^1 ?(y|yrs?|years?)$/, 'year'],
];

function invalid(rate: unknown, fix: string): WeirgateError {
  return new WeirgateError('INVALID_RATE', `${show(rate)} is not a usable rate. ${fix}`);
}

const greatestDivisor = (a: number, b: number): number => (b === 0 ? a : greatestDivisor(b, a % b));

/** The rate is `count` in `periods` periods, which is more than one if the count was written with a fraction. */
function split(rate: unknown): { count: number; periods: number; period: string } {
  const text = typeof rate === 'string' && rate.length <= 200 ? rate.trim().toLowerCase().replace(/\s+/g, ' ') : '';
  const [, whole, fraction = '', thousands, rest] = RATE.exec(text) ?? [];
  const digits = whole ?? (fraction && '0');
  if (!COUNT.test(digits)) throw invalid(rate, `Write a count and a window, such as '100/1m', '0.5/s' or '1,000/day'.`);
  if (/^[1-9]\d{0,2}$/.test(digits) && fraction.length === 3 && !thousands) {
    throw invalid(
      rate,
      `The point could also separate thousands. Write ${digits}${fraction}, or give more or fewer decimals.`,
    );
  }
  const scaled = Number(digits.replace(/\D/g, '') + fraction) * (thousands ? 1000 : 1);
  const divisor = greatestDivisor(scaled, 10 ** fraction.length);
  const count = scaled / divisor;
  if (!(count >= 1 && count <= MAX_COUNT)) throw invalid(rate, 'The count must be above 0, and at most 10^15.');
  return { count, periods: 10 ** fraction.length / divisor, period: rest.trim().replace(/^(?=[a-z])/, '1') };
}

export function parseRate(rate: unknown): { count: number; windowMs: number } {
  const { count: exactCount, periods, period } = split(rate);
  // A fraction keeps its pace and allows no larger burst: 0.1/s is 1/10s, and 2.5/s is 2/800ms.
  const count = Math.max(1, Math.floor(exactCount / periods));
  if (/mo(nth)?s?$|y(ea)?rs?$|[\d ]y$/.test(period)) {
    const fix = `use { rate: '${count}/month', algorithm: 'calendar' }, or a number of days such as '${count}/30d'`;
    throw invalid(rate, `Months and years differ in length: ${fix}.`);
  }
  const periodMs = durationFromText(period);
  if (!Number.isInteger(periodMs)) {
    throw invalid(rate, `Give the window a unit (ms, s, m, h, d, w), such as '${count}/60s' or '${count}/15 minutes'.`);
  }
  const windowMs = periods === 1 ? periodMs : Math.ceil((periodMs * periods * count) / exactCount);
  if (windowMs < 1 || windowMs > MAX_WINDOW_MS) throw invalid(rate, 'The window must be from 1 ms to 366 days.');
  return { count, windowMs };
}

export function parseCalendarRate(rate: unknown): { count: number; unit: CalendarUnit } {
  const { count, periods, period } = split(rate);
  if (periods > 1) throw invalid(rate, 'A calendar quota needs a whole count.');
  const ms = durationFromText(period);
  const unit = ms === DAY_MS ? 'day' : ms === 7 * DAY_MS ? 'week' : LONG_UNITS.find(([name]) => name.test(period))?.[1];
  if (!unit) throw invalid(rate, `A calendar quota is per day, week, month or year, such as '${count}/month'.`);
  return { count, unit };
}
