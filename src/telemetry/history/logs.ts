// How the history is laid out in the store's logs. Each stream has logs of its own, so that a flood in one pushes
// nothing out of another. Within a stream a client's events share a log, so that looking one up reads little.
import { formatRange, parseRange, rangeAround } from '../../common/address.ts';
import type { EventType, StoreEvent } from '../../engine/events/event.ts';

export interface HistoryEvent extends Omit<StoreEvent, 'type' | 'instance'> {
  /** `refused` stands for one client's refusals under one rule in one minute, and `at` is the first of them. */
  type: EventType | 'refused';
  instance?: string;
  /** Of refusals; or of events that came too fast to be kept one by one, and so have no `key`. */
  count?: number;
}

/** An event as it is stored. Its `id` stays the same when it is written again with a greater count. */
export type HistoryLine = HistoryEvent & { id: string };

/** By stream: how many logs its clients are spread over. */
export const STREAMS = { refusals: 64, bans: 16, operators: 16, code: 16, outages: 0 } as const;
export type Stream = keyof typeof STREAMS;

/** Few enough for Redis to read a whole log in about a millisecond. */
export const MAX_LINES = 4000;

/** IPv6 clients are placed by this prefix, so that an address finds the prefix by which it was counted. */
const IPV6_SITE_BITS = 48;

export function streamOf({ type, by }: HistoryEvent): Stream {
  if (type === 'refused') return 'refusals';
  if (!by) return 'outages';
  return by.via === 'rule' ? 'bans' : by.via === 'code' || by.via === 'feed' ? 'code' : 'operators';
}

/** For events that have no key, or whose key is a range of many clients. */
export const generalLog = (stream: Stream): string => stream;

export function logFor(stream: Stream, key: string | undefined): string {
  const name = key === undefined ? undefined : placingName(key);
  if (name === undefined || STREAMS[stream] === 0) return generalLog(stream);
  let hash = 0x811c9dc5;
  for (let index = 0; index < name.length; index++) hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193);
  return `${stream}:${((hash ^ (hash >>> 16)) >>> 0) % STREAMS[stream]}`;
}

export function logsOf(stream: Stream): string[] {
  return [generalLog(stream), ...Array.from({ length: STREAMS[stream] }, (_, index) => `${stream}:${index}`)];
}

function placingName(key: string): string | undefined {
  const range = parseRange(key);
  if (!range) return key;
  const bits = typeof range.base === 'bigint' ? IPV6_SITE_BITS : 32;
  return range.bits < bits ? undefined : formatRange(rangeAround(range.base, bits));
}
