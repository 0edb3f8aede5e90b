import { type Logger, pino } from 'pino';
import type { Store } from '../engine/engine.ts';
import { readPolicy } from '../options/policy.ts';
import { gatherStatistics } from '../telemetry/statistics/gather.ts';
import { tracePolicy } from '../telemetry/traces.ts';
import { adminHandler } from './admin-handler.ts';
import { checkHandler } from './check/handler.ts';
import { LISTENERS, ruleChecksFor } from './config/consistency.ts';
import { isLoopback } from './config/endpoint.ts';
import type { Config } from './config/load.ts';
import type { AdminConfig } from './config/schema.ts';
import { type Context, type ServedPolicy, servedPolicy } from './context.ts';
import { pathOf } from './exchange.ts';
import { Gateway } from './gateway/gateway.ts';
import { type Handler, Listener } from './listener.ts';
import { Monitor } from './monitor.ts';
import { openStore } from './open-store.ts';
import { makeToken, tokenGuard } from './token.ts';
import { Webhook } from './webhook.ts';

type ListenerName = (typeof LISTENERS)[number];

const DEFAULT_DRAIN_MS = 25_000;
/** Longer than load balancers keep an idle connection, so that they never send a request on one that is being closed. */
const DEFAULT_IDLE_MS = 650_000;
const CHECK_LIMITS = { requestTimeout: 10_000 };
const ADMIN_LIMITS = { requestTimeout: 60_000 };

/** The listeners of one config, over one store and one policy. */
export class Server implements Context {
  readonly monitor: Monitor;
  readonly urls: Partial<Record<ListenerName, string>> = {};
  readonly adminToken: string;
  policy: ServedPolicy | undefined;
  private readonly listeners: Listener[] = [];
  private readonly webhook: Webhook | undefined;
  private withdrawRules: (() => void) | undefined;
  private closing: Promise<void> | undefined;

  constructor(
    private readonly config: Config,
    readonly store: Store,
    readonly log: Logger,
  ) {
    this.monitor = new Monitor(store, log);
    const webhook = (this.webhook =
      config.webhook && new Webhook(config.webhook, log, this.monitor.countWebhookEvents));
    if (webhook) store.engine.events.observers.add((event) => webhook.add(event));
    this.adminToken = config.admin?.token ?? makeToken();
    this.adopt(config);
  }

  async listen(): Promise<void> {
    const { gateway, check, admin } = this.config;
    const { log, monitor } = this;
    const limits = { keepAliveTimeout: this.config.idleTimeout ?? DEFAULT_IDLE_MS };
    const made = {
      gateway: gateway && new Gateway(gateway, this, monitor, limits),
      check: check && new Listener('check', checkHandler(check, this, monitor), { ...limits, ...CHECK_LIMITS }, log),
      admin: admin && new Listener('admin', this.adminHandler(admin), { ...limits, ...ADMIN_LIMITS }, log),
    };
    // The gateway opens last: whoever finds it open can count on the others.
    for (const name of LISTENERS.toReversed()) {
      const listener = made[name];
      if (!listener) continue;
      this.listeners.push(listener);
      this.urls[name] = await listener.listen(this.config[name]!.listen);
    }
  }

  /**
   * Applies the policy of `next` from the next request on, with all usage kept, or throws and changes nothing.
   * Returns the other sections that differ: those need a restart.
   */
  reload(next: Config): string[] {
    if (!next.policy && (this.config.gateway ?? this.config.check)) throw new Error('There are no rules to apply.');
    this.adopt(next);
    const parts = Object.keys({ ...this.config, ...next }) as (keyof Config)[];
    return parts.filter(
      (part) => part !== 'policy' && JSON.stringify(this.config[part]) !== JSON.stringify(next[part]),
    );
  }

  /** Lets the requests under way finish, then closes the store. */
  close(): Promise<void> {
    const timeoutMs = this.config.drainTimeout ?? DEFAULT_DRAIN_MS;
    this.closing ??= Promise.all(this.listeners.map((listener) => listener.drain(timeoutMs)))
      .then(() => this.store.close())
      .then(() => this.webhook?.close());
    return this.closing;
  }

  private adopt({ policy: options }: Config): void {
    const { engine } = this.store;
    // It is the running listener that counts, whatever the new file says of it.
    const ruleChecks = ruleChecksFor(this.config.check?.forwardAuth);
    const definition = options && readPolicy({ ...options, store: this.store }, { ruleChecks });
    engine.ruleNames.releaseAll();
    this.policy = definition && servedPolicy(definition, engine, this.policy);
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

/** Resolves once every listener is open. If one cannot be, nothing is left running. */
export async function startServer(
  config: Config,
  { log = pino({ level: 'silent' }) }: { log?: Logger } = {},
): Promise<Server> {
  const server = new Server(config, await openStore(config, log), log);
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
