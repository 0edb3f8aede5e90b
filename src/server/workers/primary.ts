import cluster, { type Worker } from 'node:cluster';
import { once } from 'node:events';
import type { Logger } from 'pino';
import { invalidOption } from '../../common/errors.ts';
import type { Config } from '../config/load.ts';
import { countReloads, type ReloadOutcome } from '../monitor.ts';
import { checkReload, DEFAULT_DRAIN_MS, type Service } from '../service.ts';
import { makeToken } from '../token.ts';
import { type ToPrimary, type ToWorker, WORKER_VARIABLE } from './messages.ts';
import { SummedMetrics } from './summed-metrics.ts';

/** A worker that dies is replaced no sooner than this after it began. */
const SHORTEST_LIFE_MS = 1000;
/** One that has not ended this long after the time for draining is killed. */
const GRACE_MS = 3000;

function tell(worker: Worker, message: ToWorker): void {
  // A worker that has just died is dealt with at its exit.
  worker.send(message, () => {});
}

/** Runs the same command again for each worker, and keeps their number. It serves no request itself. */
class Primary implements Service {
  urls: Service['urls'] = {};
  readonly adminToken: string;
  private readonly workers = new Set<Worker>();
  /** Those that have been given the config. */
  private readonly started = new Set<Worker>();
  private readonly metrics = new SummedMetrics(tell);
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
      worker.on('error', reject).on('message', (message: ToPrimary) => {
        this.receive(worker, message);
        if (message.type === 'listening') resolve();
        if (message.type === 'failed') reject(invalidOption(message.problem));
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
    for (const worker of this.started) tell(worker, { type: 'reload', text });
    return sections;
  }

  async close(): Promise<void> {
    this.isStopping = true;
    const exits = [...this.workers].map((worker) => once(worker, 'exit'));
    for (const worker of this.started) tell(worker, { type: 'drain' });
    const kill = (): void => this.workers.forEach((worker) => worker.process.kill('SIGKILL'));
    const timer = setTimeout(kill, (this.config.drainTimeout ?? DEFAULT_DRAIN_MS) + GRACE_MS);
    await Promise.allSettled(exits);
    clearTimeout(timer);
  }

  private replace(): void {
    if (!this.isStopping)
      this.fork().catch((error: Error) => this.log.error({ cause: error.message }, 'a worker could not start'));
  }

  private receive(worker: Worker, message: ToPrimary): void {
    const { first, latest, adminToken } = this;
    if (message.type === 'failed' || (message.type === 'ready' && this.isStopping)) {
      worker.process.kill('SIGKILL');
    } else if (message.type === 'ready') {
      this.started.add(worker);
      tell(worker, { type: 'start', first, latest, adminToken });
    } else if (message.type === 'listening') {
      this.urls = message.urls;
    } else if (message.type === 'metrics') {
      this.metrics.receive(worker, message.id, message.metrics);
    } else if (message.type === 'send-all-metrics') {
      void this.metrics
        .scrape([...this.started])
        .then((text) => tell(worker, { type: 'all-metrics', id: message.id, text }));
    }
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
