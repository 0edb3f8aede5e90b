import type { Worker } from 'node:cluster';
import { AggregatorRegistry, Registry } from 'prom-client';
import type { Metrics, ToWorker } from './messages.ts';

/** A worker that takes longer to answer is counted as it last was. */
const ANSWER_MS = 2000;

const sum = (all: Metrics[]): Registry => AggregatorRegistry.aggregate(all);

/** Adds up the metrics of all workers. What a dead one had counted stays in the sums, so that they never fall. */
export class SummedMetrics {
  /** The primary's own. */
  readonly registry = new Registry();
  private readonly latest = new Map<Worker, Metrics>();
  private readonly awaited = new Map<number, () => void>();
  private ofDead: Promise<Metrics> = Promise.resolve([]);
  private lastId = 0;

  constructor(private readonly tell: (worker: Worker, message: ToWorker) => void) {}

  async scrape(workers: readonly Worker[]): Promise<string> {
    await Promise.all(workers.map((worker) => this.ask(worker)));
    const living = [...this.latest.values()];
    return sum([...living, await this.ofDead, await this.registry.getMetricsAsJSON()]).metrics();
  }

  receive(worker: Worker, id: number, metrics: Metrics): void {
    if (!worker.isDead()) this.latest.set(worker, metrics);
    this.awaited.get(id)?.();
  }

  retire(worker: Worker): void {
    const totals = (this.latest.get(worker) ?? []).filter(({ type }) => String(type) !== 'gauge');
    this.latest.delete(worker);
    this.ofDead = this.ofDead.then((earlier) => sum([earlier, totals]).getMetricsAsJSON());
  }

  private ask(worker: Worker): Promise<void> {
    const id = ++this.lastId;
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.awaited.delete(id);
        resolve();
      };
      const timer = setTimeout(end, ANSWER_MS);
      this.awaited.set(id, end);
      this.tell(worker, { type: 'send-metrics', id });
    });
  }
}
