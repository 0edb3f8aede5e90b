import { Gauge, type Registry } from 'prom-client';
import type { Engine } from '../engine/engine.ts';
import type { FeedHealth } from '../engine/feed-health.ts';

const GAUGES: [name: string, help: string, read: (feed: FeedHealth) => number][] = [
  ['entries', 'The addresses and ranges that a feed has in force.', ({ entries }) => entries],
  ['failing', '1 if the last refresh of a feed failed.', ({ isFailing }) => Number(isFailing)],
  [
    'refreshed_timestamp_seconds',
    'When a feed was last found to be current; 0 if that is not known.',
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
          for (const feed of engine.feedHealth()) gauge.set({ feed: feed.name }, read(feed));
      },
    });
  }
}
