import { AggregatorRegistry, Registry } from 'prom-client';
import type { Metrics } from './channel.ts';

const sum = (all: Metrics[]): Registry => AggregatorRegistry.aggregate(all);

/** Adds up the metrics of all workers. What a dead one had counted stays in the sums, so that they never fall. */
export class SummedMetrics<Worker> {
  /** The primary's own. */
  readonly registry = new Registry();
  /** What each living worker has last said. */
  readonly latest = new Map<Worker, Metrics>();
  private ofDead: Promise<Metrics> = Promise.resolve([]);

  async text(): Promise<string> {
    const living = [...this.latest.values()];
    return sum([...living, await this.ofDead, await this.registry.getMetricsAsJSON()]).metrics();
  }

  retire(worker: Worker): void {
    const totals = (this.latest.get(worker) ?? []).filter(({ type }) => String(type) !== 'gauge');
    this.latest.delete(worker);
    this.ofDead = this.ofDead.then((earlier) => sum([earlier, totals]).getMetricsAsJSON());
  }
}
