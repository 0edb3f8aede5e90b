import { type Logger, pino } from 'pino';
import type { Store } from '../engine/engine.ts';
import { followFeeds } from '../http/feeds.ts';
import { readPolicy } from '../options/policy.ts';
import { gatherStatistics } from '../telemetry/statistics/gather.ts';
import { tracePolicy } from '../telemetry/traces.ts';
import { adminHandler } from './admin-handler.ts';
import { checkHandler } from './check/handler.ts';
import { LISTENERS } from './config/consistency.ts';
import { isLoopback } from './config/endpoint.ts';
import type { Config } from './config/load.ts';
import type { AdminConfig } from './config/schema.ts';
import { type Context, type ReceiptUser, type ServedPolicy, servedPolicy } from './context.ts';
import { pathOf } from './http-messages.ts';
import { Gateway } from './gateway/gateway.ts';
import { type Handler, Listener } from './listener.ts';
import { Monitor, type ReloadOutcome } from './monitor.ts';
import { openStore } from './open-store.ts';
import { checkRuntime } from './runtime.ts';
import { checkReload, DEFAULT_DRAIN_MS, type ListenerName, type Service } from './service.ts';
import { makeToken, tokenGuard } from './token.ts';
import { Webhook } from './webhook.ts';

/** Longer than load balancers keep an idle connection, so that they never send a request on one that is being closed. */
const DEFAULT_IDLE_MS = 650_000;
const CHECK_LIMITS = { requestTimeout: 10_000 };
const ADMIN_LIMITS = { requestTimeout: 60_000 };

/** The listeners of one config, over one store and one policy. */
export class Server implements Context, Service {
  readonly monitor: Monitor;
  readonly urls: Partial<Record<ListenerName, string>> = {};
  policy: ServedPolicy | undefined;
  useOwnReceipt?: ReceiptUser;
  passReceiptOn?: ReceiptUser;
  private readonly listeners: Listener[] = [];
  private readonly webhook: Webhook | undefined;
  private withdrawRules: (() => void) | undefined;
  private closing: Promise<void> | undefined;

  constructor(
    private readonly config: Config,
    readonly store: Store,
    readonly log: Logger,
    readonly adminToken: string,
  ) {
    this.monitor = new Monitor(store, log);
    const webhook = (this.webhook =
      config.webhook && new Webhook(config.webhook, log, this.monitor.countWebhookEvents));
    if (webhook) store.engine.events.observers.add((event) => webhook.add(event));
    this.adopt(config);
  }

  async listen(): Promise<void> {
    const { gateway, check, admin } = this.config;
    const { log, monitor } = this;
    const limits = { keepAliveTimeout: this.config.idleTimeout ?? DEFAULT_IDLE_MS };
    const makers = {
      gateway: () => gateway && new Gateway(gateway, this, monitor, limits),
      check: () =>
        check &&
        new Listener('check', checkHandler(check, this, monitor), { ...limits, ...CHECK_LIMITS, tls: check.tls }, log),
      admin: () =>
        admin && new Listener('admin', this.adminHandler(admin), { ...limits, ...ADMIN_LIMITS, tls: admin.tls }, log),
    };
    // The gateway opens last: whoever finds it open can count on the others.
    for (const name of LISTENERS.toReversed()) {
      const listener = makers[name]();
      if (!listener) continue;
      this.listeners.push(listener);
      this.urls[name] = await listener.listen(this.config[name]!.listen);
    }
  }

  reload(next: Config): string[] {
    const sections = checkReload(this.config, next);
    this.adopt(next);
    return sections;
  }

  noteReload(outcome: ReloadOutcome): void {
    this.monitor.noteReload(outcome);
  }

  close(): Promise<void> {
    const timeoutMs = this.config.drainTimeout ?? DEFAULT_DRAIN_MS;
    this.closing ??= Promise.all(this.listeners.map((listener) => listener.drain(timeoutMs)))
      .then(() => this.store.close())
      .finally(() => this.webhook?.close());
    return this.closing;
  }

  private adopt({ policy: options }: Config): void {
    const { engine } = this.store;
    const definition = options && readPolicy({ ...options, store: this.store });
    engine.ruleNames.releaseAll();
    this.policy = definition && servedPolicy(definition, engine, this.policy);
    followFeeds(engine, this, definition);
    if (this.policy) this.monitor.watch(this.policy);
    if (this.policy) tracePolicy(this.policy);
    this.withdrawRules?.();
    this.withdrawRules = this.policy && gatherStatistics(this.policy);
  }

  private adminHandler({ listen }: AdminConfig): Handler {
    const authorize = tokenGuard(this.adminToken);
    const rest = adminHandler(this, authorize);
    return (request, response) => {
      const path = pathOf(request);
      if (path === '/healthz') return this.monitor.sendHealth(request, response);
      if (path !== '/metrics') return rest(request, response);
      if (!isLoopback(listen)) authorize(request);
      return this.monitor.sendMetrics(request, response);
    };
  }
}

interface ServerOptions {
  log?: Logger;
  /** The one that all workers share. */
  adminToken?: string;
  defaultStateFile?: string;
}

/** Resolves once every listener is open. If one cannot be, nothing is left running. */
export async function startServer(
  config: Config,
  { log = pino({ level: 'silent' }), adminToken, defaultStateFile }: ServerOptions = {},
): Promise<Server> {
  checkRuntime(config);
  const store = await openStore({ ...config, stateFile: config.stateFile ?? defaultStateFile }, log);
  const server = new Server(config, store, log, adminToken ?? config.admin?.token ?? makeToken());
  try {
    // Bans are known from the first request on. A store that is down has been logged, and is no reason not to start.
    await server.store.engine.listStore.sync().catch(() => {});
    await server.listen();
  } catch (error) {
    await server.close();
    throw error;
  }
  return server;
}
