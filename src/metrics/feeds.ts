import { Gauge, type Registry } from 'prom-client';
import type { Engine } from '../engine/engine.ts';
import { entryCount } from '../feeds/entries.ts';
import { keeperOf } from '../feeds/keeper.ts';
import type { FeedState } from '../feeds/page.ts';

type Reader = (state: FeedState, engine: Engine, feed: string) => number;

const GAUGES: [name: string, help: string, read: Reader][] = [
  ['entries', 'The addresses and ranges that a feed has in force.', (_, { lists }, feed) => entryCount(lists, feed)],
  ['failing', '1 if the last refresh of a feed failed.', ({ problem }) => Number(problem !== undefined)],
  [
    'refreshed_timestamp_seconds',
    'When a feed was last found to be current; 0 if never.',
    ({ refreshedAt = 0 }) => refreshedAt / 1000,
  ],
];

/** Reports the feeds that this process follows on `engines`, which may grow later. */
export function feedMetrics(registry: Registry, engines: ReadonlySet<Engine>): void {
  for (const [name, help, read] of GAUGES) {
    const gauge: Gauge = new Gauge({
      name: `weirgate_feed_${name}`,
      help,
      labelNames: ['feed'],
      registers: [registry],
      // Every worker reports the same feed.
      aggregator: 'max',
      collect() {
        gauge.reset();
        for (const engine of engines)
          for (const [feed, state] of keeperOf(engine)?.states ?? []) gauge.set({ feed }, read(state, engine, feed));
      },
    });
  }
}
