import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Logger } from 'pino';
import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';
import type { Store } from '../engine/engine.ts';
import type { MemoryStore } from '../index.ts';
import { collectMetrics } from '../metrics.ts';
import { eventLogger } from './event-log.ts';
import { requireMethod, send, sendJson } from './http-messages.ts';
import type { ServedPolicy } from './context.ts';

/** A dead upstream fails every request, so its failures are logged no more often than this. */
const FAILURE_LOG_MS = 1000;

export type ReloadOutcome = 'applied' | 'refused';

export function countReloads(registry: Registry): (outcome: ReloadOutcome) => void {
  const reloads = new Counter({
    name: 'weirgate_reloads_total',
    help: 'Readings of a changed config file.',
    labelNames: ['outcome'],
    registers: [registry],
  });
  for (const outcome of ['applied', 'refused']) reloads.inc({ outcome }, 0);
  return (outcome) => reloads.inc({ outcome });
}

/** What a server tells its operator: metrics, health and log lines. */
export class Monitor {
  readonly registry = new Registry();
  readonly noteReload = countReloads(this.registry);
  /** A worker replaces this, to give the sums of all. */
  scrape = (): Promise<string> => this.registry.metrics();
  private readonly upstreamFailures: Counter;
  private readonly webhookEvents: Counter;
  private unloggedFailures = 0;
  private nextFailureLogAt = 0;

  constructor(
    private readonly store: Store,
    private readonly log: Logger,
  ) {
    const registers = [collectMetrics(store, this.registry)];
    this.upstreamFailures = new Counter({
      name: 'weirgate_upstream_failures_total',
      help: 'Requests that the upstream failed (502) or was too slow for (504).',
      labelNames: ['status'],
      registers,
    });
    this.webhookEvents = new Counter({
      name: 'weirgate_webhook_events_total',
      help: 'Events that the webhook took, and those that were dropped.',
      labelNames: ['outcome'],
      registers,
    });
    for (const outcome of ['delivered', 'dropped']) this.webhookEvents.inc({ outcome }, 0);
    const saved: Gauge = new Gauge({
      name: 'weirgate_state_saved',
      help: '0 while the state file cannot be written.',
      registers: store.engine.remote ? [] : registers,
      collect: () => saved.set(Number(!(store as MemoryStore).isUnsaved())),
    });
    if (log.isLevelEnabled('info')) store.engine.events.observers.add(eventLogger(log));
    for (const status of [502, 504]) this.upstreamFailures.inc({ status }, 0);
  }

  /** Adds the process's CPU, memory and event loop. They cannot be switched off again. */
  watchProcess(): void {
    collectDefaultMetrics({ register: this.registry });
  }

  watch(policy: ServedPolicy): void {
    collectMetrics({ policy }, this.registry);
    if (!this.log.isLevelEnabled('debug')) return;
    policy.observers.push((rule, key, outcome) => this.log.debug({ rule: rule?.name, key, outcome }, 'decided'));
  }

  readonly countWebhookEvents = (outcome: 'delivered' | 'dropped', events: number): void => {
    this.webhookEvents.inc({ outcome }, events);
  };

  upstreamFailed(status: number, error: NodeJS.ErrnoException): void {
    this.upstreamFailures.inc({ status });
    this.unloggedFailures++;
    if (performance.now() < this.nextFailureLogAt) return;
    this.log.error({ status, cause: error.message || error.code, failures: this.unloggedFailures }, 'upstream failed');
    this.unloggedFailures = 0;
    this.nextFailureLogAt = performance.now() + FAILURE_LOG_MS;
  }

  /** 200 even when degraded: the server still limits, and a restart would not mend the store. */
  sendHealth(request: IncomingMessage, response: ServerResponse): void {
    requireMethod(request, 'GET', 'HEAD');
    const { kind, outageReason } = this.store.engine;
    const isSound = outageReason === undefined && !(this.store as Partial<MemoryStore>).isUnsaved?.();
    sendJson(response, 200, { status: isSound ? 'ok' : 'degraded', store: kind });
  }

  async sendMetrics(request: IncomingMessage, response: ServerResponse): Promise<void> {
    requireMethod(request, 'GET', 'HEAD');
    send(response, 200, this.registry.contentType, await this.scrape());
  }
}
