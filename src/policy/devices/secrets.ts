import { randomBytes } from 'node:crypto';
import type { Engine } from '../../engine/engine.ts';
import { DAY_MS } from '../../options/duration.ts';

const PAGE = 'device-secrets';

/** How long a login is remembered. */
export const DEVICE_LIFETIME_MS = 365 * DAY_MS;

/** While logins come, the secrets are stored again this often, which keeps them and undoes a loss of data. */
const REFRESH_MS = 10_000;

const byEngine = new WeakMap<Engine, DeviceSecrets>();

/**
 * The secrets that sign device cookies, shared through the store. A process makes one only if it finds none, so there
 * are several only where processes began at once, or during an outage. All of them are believed.
 */
export class DeviceSecrets {
  /** The first signs. */
  readonly all = new Set<string>();
  private syncing: Promise<void> | undefined;
  private refreshAt = 0;

  private constructor(private readonly engine: Engine) {}

  static of(engine: Engine): DeviceSecrets {
    if (!byEngine.has(engine)) byEngine.set(engine, new DeviceSecrets(engine));
    return byEngine.get(engine)!;
  }

  /** Gives a promise while there is no secret yet. */
  prepare(): Promise<void> | undefined {
    if (this.all.size === 0) return this.sync();
    if (performance.now() >= this.refreshAt) void this.sync();
    return undefined;
  }

  /** Learns the secrets of other processes, and stores its own. Never rejects. */
  sync(): Promise<void> {
    return (this.syncing ??= this.exchange().finally(() => (this.syncing = undefined)));
  }

  private async exchange(): Promise<void> {
    const { all, engine } = this;
    const stored = await engine.pages.read([PAGE]).catch(() => undefined);
    for (const secret of stored?.[0].keys() ?? []) all.add(secret);
    if (all.size === 0) all.add(randomBytes(32).toString('base64url'));
    if (!stored || (stored[0].size === all.size && performance.now() < this.refreshAt)) return;
    const set = Object.fromEntries([...all].map((secret) => [secret, '']));
    await engine.pages.write([{ page: PAGE, ttlMs: DEVICE_LIFETIME_MS + DAY_MS, set }]).then(
      () => (this.refreshAt = performance.now() + REFRESH_MS),
      () => {},
    );
  }
}
