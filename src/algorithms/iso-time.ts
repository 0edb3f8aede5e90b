import { instantOf, isTimeZone, offsetOf, wallClockAt } from './time-zone.ts';

const DATE = /(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)/;
const TIME = /(?<hour>\d\d)(?::?(?<minute>\d\d)(?::?(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?)?/;
const OFFSET = /(?<utc>[Zz])|(?<sign>[+-])(?<hours>\d\d)(?::?(?<minutes>\d\d))?/;
const ISO_TIME = new RegExp(`^${DATE.source}(?:T${TIME.source}(?:${OFFSET.source})?(?:\\[(?<zone>[\\w/+-]+)\\])?)?$`);

type Fields = Partial<Record<string, string>>;

function writtenTime({ year, month, day, hour = '00', minute = '00', second = '00', fraction = '0' }: Fields): number {
  const date = `${year}-${month}-${day}`;
  // `Date` takes the 30th of February for a day in March.
  if (new Date(date).getUTCDate() !== Number(day)) return NaN;
  const milliseconds = String(Math.floor(Number(`0.${fraction}`) * 1000)).padStart(3, '0');
  return milliseconds.length > 3 ? NaN : Date.parse(`${date}T${hour}:${minute}:${second}.${milliseconds}Z`);
}

/** The wall-clock time in `timeZone` of an ISO 8601 date or time, which is local unless it says otherwise. NaN if unreadable. */
export function readIsoTime(text: string, timeZone: string): number {
  const fields: Fields | undefined = ISO_TIME.exec(text)?.groups;
  const written = fields ? writtenTime(fields) : NaN;
  if (!fields || Number.isNaN(written)) return NaN;
  const { utc, sign, hours, minutes, zone } = fields;
  if (zone && !isTimeZone(zone)) return NaN;
  // An offset wins over a zone in brackets, as only it tells the two passes of a repeated hour apart.
  if (utc || sign) return wallClockAt(written - offsetOf(sign ?? '+', hours, minutes), timeZone);
  return zone ? wallClockAt(instantOf(written, zone), timeZone) : written;
}
