import { detach } from '../../common/text.ts';

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const CLOCK = String.raw`(\d\d):(\d\d):(\d\d)(?:[.,](\d+))? ?(?:Z|([+-])([01]\d)(?::?([0-5]\d))?)?$`;

/** `17/May/2015:10:05:03 +0000` and `2015-05-17T10:05:03Z`. Day and month as two numbers come only after the year. */
const DAY_FIRST = new RegExp(String.raw`^(\d\d?)/([a-z]{3})/(\d{4})[: ]${CLOCK}`, 'i');
const YEAR_FIRST = new RegExp(String.raw`^(\d{4})[-/](\d\d)[-/](\d\d)[T ]${CLOCK}`, 'i');

const LATEST = Date.UTC(2200, 0);
const MAX_REMEMBERED = 1024;

/** Neighbouring lines share a few stamps. */
const remembered = new Map<string, number>();

/** Seconds, or thousandths, millionths or billionths of one: whichever gives a date before 2200. */
function fromEpoch(count: number): number {
  let micros = count * 1e6;
  for (let step = 0; step < 3 && micros >= LATEST * 1000; step++) micros /= 1000;
  return Math.floor(Math.round(micros) / 1000);
}

function fromText(text: string): number {
  const dayFirst = DAY_FIRST.exec(text);
  const parts = dayFirst ?? YEAR_FIRST.exec(text);
  if (!parts) return /^\d{9,19}(\.\d+)?$/.test(text) ? fromEpoch(Number(text)) : NaN;
  const [, first, middle, last, hour, minute, second, fraction = '', sign, zoneHours = 0, zoneMinutes = 0] = parts;
  const month = dayFirst ? MONTHS.indexOf(middle.toLowerCase()) : Number(middle) - 1;
  const midnight = dayFirst ? Date.UTC(+last, month, +first) : Date.UTC(+first, month, +last);
  if (new Date(midnight).getUTCMonth() !== month || +hour > 23 || +minute > 59 || +second > 60) return NaN;
  const offset = (+zoneHours * 60 + +zoneMinutes) * (sign === '-' ? -1 : 1);
  return midnight + ((+hour * 60 + +minute - offset) * 60 + +second) * 1000 + +fraction.slice(0, 3).padEnd(3, '0');
}

function inRange(time: number): number {
  return time >= 0 && time < LATEST ? time : NaN;
}

/** Epoch milliseconds, or NaN. A time with no offset is UTC, so that a log reads the same on every machine. */
export function readTime(stamp: unknown): number {
  if (typeof stamp === 'number') return inRange(fromEpoch(stamp));
  if (typeof stamp !== 'string' || stamp.length > 50) return NaN;
  let time = remembered.get(stamp);
  if (time === undefined) {
    if (remembered.size === MAX_REMEMBERED) remembered.clear();
    remembered.set(detach(stamp), (time = inRange(fromText(stamp))));
  }
  return time;
}
