import type { Logger } from 'pino';
import type { StoreEvent } from '../engine/events/event.ts';

/** A flood can earn thousands of automatic bans a second. Past this many, they are only counted. */
const BANS_PER_SECOND = 100;

/** Gives a function that logs an event. Outages are left to the store, which logs them with their error code. */
export function eventLogger(log: Logger): (event: StoreEvent) => void {
  let bans = 0;

  function endSecond(): void {
    if (bans > BANS_PER_SECOND) log.warn({ count: bans - BANS_PER_SECOND }, 'more automatic bans than can be logged');
    bans = 0;
  }

  return (event) => {
    if (event.type === 'outage' || event.type === 'recovery') return;
    if (event.by?.via === 'rule') {
      if (bans++ === 0) setTimeout(endSecond, 1000).unref();
      if (bans > BANS_PER_SECOND) return;
    }
    log.info({ event }, event.type);
  };
}
