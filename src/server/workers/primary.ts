import cluster, { type Worker } from 'node:cluster';
import { once } from 'node:events';
import type { Logger } from 'pino';
import { invalidOption } from '../../common/errors.ts';
import type { Config } from '../config/load.ts';
import { countReloads, type ReloadOutcome } from '../monitor.ts';
import { checkReload, DEFAULT_DRAIN_MS, type Service } from '../service.ts';
import { makeToken } from '../token.ts';
import { Channel, type PrimaryCalls, WORKER_VARIABLE, type WorkerCalls } from './channel.ts';
import { SummedMetrics } from './summed-metrics.ts';

/** A worker that dies is replaced no sooner than this after it began. */
const SHORTEST_LIFE_MS = 1000;
/** One that has not ended this long after the time for draining is killed. */
const GRACE_MS = 3000;

/** Runs the same command again for each worker, and keeps their number. It serves no request itself. */
class Primary implements Service {
  urls: Service['urls'] = {};
  readonly adminToken: string;
  private readonly workers = new Set<Worker>();
  /** Those that have been given the config. */
  private readonly started = new Map<Worker, Channel<PrimaryCalls, WorkerCalls>>();
  private readonly metrics = new SummedMetrics<Worker>();
  readonly noteReload: (outcome: ReloadOutcome) => void = countReloads(this.metrics.registry);
  private latest: string;
  private isStopping = false;

  constructor(
    private readonly config: Config,
    private readonly first: string,
    private readonly log: Logger,
  ) {
    this.adminToken = config.admin?.token ?? makeToken();
    this.latest = first;
  }

  /** Resolves once the worker is listening. */
  fork(): Promise<void> {
    const worker = cluster.fork({ [WORKER_VARIABLE]: '1' });
    const beganAt = performance.now();
    this.workers.add(worker);
    return new Promise((resolve, reject) => {
      const channel: Channel<PrimaryCalls, WorkerCalls> = new Channel(worker.on('error', reject), {
        ready: () => {
          if (this.isStopping) return worker.process.kill('SIGKILL');
          this.started.set(worker, channel);
          return channel.call('start', { first: this.first, latest: this.latest, adminToken: this.adminToken });
        },
        listening: (urls) => resolve(void (this.urls = urls)),
        failed: (problem) => {
          reject(invalidOption(problem));
          worker.process.kill('SIGKILL');
        },
        allMetrics: () => this.sumMetrics(),
        useReceipt: async (call) =>
          (await Promise.all([...this.started.values()].map((other) => other.call('useReceipt', call)))).find(Boolean),
      });
      worker.once('exit', (code, signal) => {
        reject(new Error(`a worker ended with ${signal ?? code} as it started`));
        this.workers.delete(worker);
        this.started.delete(worker);
        this.metrics.retire(worker);
        if (this.isStopping) return;
        this.log.error({ worker: worker.process.pid, code, signal }, 'a worker died; starting another');
        setTimeout(() => this.replace(), Math.max(0, beganAt + SHORTEST_LIFE_MS - performance.now()));
      });
    });
  }

  reload(next: Config, text: string): string[] {
    const sections = checkReload(this.config, next);
    this.latest = text;
    for (const channel of this.started.values()) void channel.call('reload', text);
    return sections;
  }

  async close(): Promise<void> {
    this.isStopping = true;
    const exits = [...this.workers].map((worker) => once(worker, 'exit'));
    for (const channel of this.started.values()) void channel.call('drain');
    const kill = (): void => this.workers.forEach((worker) => worker.process.kill('SIGKILL'));
    const timer = setTimeout(kill, (this.config.drainTimeout ?? DEFAULT_DRAIN_MS) + GRACE_MS);
    await Promise.allSettled(exits);
    clearTimeout(timer);
  }

  private replace(): void {
    if (!this.isStopping)
      this.fork().catch((error: Error) => this.log.error({ cause: error.message }, 'a worker could not start'));
  }

  /** A worker that does not answer is counted as it last was. */
  private async sumMetrics(): Promise<string> {
    const answers = [...this.started].map(async ([worker, channel]) => {
      const metrics = await channel.call('metrics');
      if (metrics && this.started.has(worker)) this.metrics.latest.set(worker, metrics);
    });
    await Promise.all(answers);
    return this.metrics.text();
  }
}

/** Resolves once all are listening. If one cannot, none is left running. `text` is the config as it was read. */
export async function startWorkers(count: number, config: Config, text: string, log: Logger): Promise<Service> {
  if (!cluster.isPrimary)
    throw invalidOption(
      `this process is a worker already, as under pm2's cluster mode. Remove one of the two.`,
      'workers',
    );
  const primary = new Primary(config, text, log);
  try {
    await Promise.all(Array.from({ length: count }, () => primary.fork()));
  } catch (error) {
    await primary.close();
    throw error;
  }
  return primary;
}
