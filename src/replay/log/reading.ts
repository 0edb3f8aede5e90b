import type { Report } from '../report.ts';
import type { TextLayout } from './layouts/text.ts';
import { type Bound, merge } from './merge.ts';
import { type Pack, pack } from './pack.ts';
import { type Log, NAMED_LINES, Source } from './source.ts';

export interface ReadingOptions {
  /** The headers to keep. */
  readonly wanted: readonly string[];
  readonly bound: Bound;
}

export interface Summary extends Pick<Report, 'unreadable' | 'ambiguous' | 'logs' | 'firstUnreadable'> {
  /** The bound that would have put every line in its place. */
  readonly disorderMs: number;
}

/** The next requests in order of time or, last of all, what was read. */
export type Delivery = { readonly entries: Pack; readonly bytesRead: number } | { readonly summary: Summary };

export type LogReader = (options: ReadingOptions) => AsyncIterable<Delivery>;

/** Without a `layout`, that of each line is detected. */
export function logReaderOf(logs: readonly Log[], layout?: TextLayout): LogReader {
  return async function* ({ wanted, bound }) {
    const sources = logs.map((log) => new Source(log, wanted, layout));
    const total = (figure: 'bytesRead' | 'unreadable' | 'ambiguous'): number =>
      sources.reduce((sum, log) => sum + log[figure], 0);
    const readers = sources.map(({ batches }) => batches);
    try {
      for await (const entries of merge(readers, bound))
        yield { entries: pack(entries), bytesRead: total('bytesRead') };
    } finally {
      // After a failure, an open standard input would keep the process alive.
      await Promise.all(readers.map((reader) => reader.return(undefined)));
    }
    yield {
      summary: {
        disorderMs: Math.max(0, ...sources.map(({ disorderMs }) => disorderMs)),
        unreadable: total('unreadable'),
        ambiguous: total('ambiguous'),
        logs: sources.map(({ name, requests, unreadable }) => ({ name, requests, unreadable })),
        firstUnreadable: sources.flatMap(({ firstUnreadable }) => firstUnreadable).slice(0, NAMED_LINES),
      },
    };
  };
}
