// A wall-clock time is written as the epoch milliseconds that it would be in UTC.

export const DAY_MS = 86_400_000;

/** By name in lower case, so that the many spellings of a zone cannot grow it. */
const formats = new Map<string, Intl.DateTimeFormat>();

function formatOf(timeZone: string): Intl.DateTimeFormat {
  const name = timeZone.toLowerCase();
  let format = formats.get(name);
  if (!format) formats.set(name, (format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' })));
  return format;
}

export function isTimeZone(name: string): boolean {
  try {
    return Number.isFinite(offsetAt(0, name));
  } catch {
    return false;
  }
}

/** Such as `+05:30`, in milliseconds. */
export function offsetOf(sign: string, hours = '0', minutes = '0', seconds = '0'): number {
  return (sign === '+' ? 1000 : -1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

/** How far the zone's clocks are ahead of UTC. */
function offsetAt(instant: number, timeZone: string): number {
  // The first use of Intl loads its data, which the default zone does not need.
  if (timeZone === 'UTC') return 0;
  const offset = /GMT([+−-])(\d\d):(\d\d)(?::(\d\d))?/.exec(formatOf(timeZone).format(instant));
  return offset ? offsetOf(offset[1], offset[2], offset[3], offset[4]) : 0;
}

export function wallClockAt(instant: number, timeZone: string): number {
  return instant + offsetAt(instant, timeZone);
}

/** When the zone's clocks first show this time. A time that they skip comes as much later as they jump. */
export function instantOf(wallClock: number, timeZone: string): number {
  const [byOldOffset, byNewOffset] = [-DAY_MS, DAY_MS].map((away) => wallClock - offsetAt(wallClock + away, timeZone));
  const isShown = (instant: number): boolean => wallClockAt(instant, timeZone) === wallClock;
  return byOldOffset === byNewOffset || isShown(byOldOffset) || !isShown(byNewOffset) ? byOldOffset : byNewOffset;
}
