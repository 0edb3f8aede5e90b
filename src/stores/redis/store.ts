import { EventEmitter } from 'node:events';
import type { WeirgateError } from '../../common/errors.ts';
import type { Engine, Store } from '../../engine/engine.ts';
import type { StoreEvents } from '../../engine/events/event.ts';
import { readRedisOptions, type RedisStoreOptions } from '../../options/redis.ts';
import { RedisParts } from './parts.ts';

export interface RedisStoreEvents extends StoreEvents {
  /** Decisions have begun to be made without Redis. `error.code` tells an outage from a wrong password or ACL. */
  down: [error: WeirgateError];
  /** Shared counting has resumed. */
  up: [];
  /** Something about the server needs an operator's attention. */
  warning: [message: string];
}

export interface RedisStore extends Store, EventEmitter<RedisStoreEvents> {
  readonly kind: 'redis';
  /** Resolves once Redis is in use, and rejects with the reason if it is not. The store works without calling this. */
  ready(): Promise<void>;
}

/** Reports each change of health, and each kind of warning, once. */
class ReportingStore extends EventEmitter<RedisStoreEvents> implements RedisStore {
  readonly kind = 'redis';
  readonly #parts: RedisParts;
  readonly #log: (line: string) => void;
  readonly #warned = new Set<string>();
  #reported: WeirgateError | undefined;

  constructor(options: RedisStoreOptions) {
    super();
    const settings = readRedisOptions(options);
    this.#log = settings.log;
    // Listeners run apart from the engine, so that one that throws cannot leave it half way through a change.
    this.#parts = new RedisParts(settings, {
      health: (failure) => queueMicrotask(() => this.#reportHealth(failure)),
      warn: (topic, message) => queueMicrotask(() => this.#warn(topic, message)),
    });
    this.engine.events.forwardTo(this);
  }

  get engine(): Engine {
    return this.#parts.engine;
  }

  ready(): Promise<void> {
    return this.#parts.ready();
  }

  close(): Promise<void> {
    return this.#parts.close();
  }

  #reportHealth(failure: WeirgateError | undefined): void {
    if (failure?.code === this.#reported?.code) return;
    this.#reported = failure;
    if (failure) {
      this.#log(`weirgate: ${failure.message}. Deciding without it until that changes.`);
      this.emit('down', failure);
    } else {
      this.#log('weirgate: Redis is back, and counting is shared again.');
      this.emit('up');
    }
  }

  #warn(topic: string, message: string): void {
    if (this.#warned.has(topic)) return;
    this.#warned.add(topic);
    this.#log(`weirgate: ${message}`);
    this.emit('warning', message);
  }
}

/** State shared by every process that uses the same Redis and prefix. Usable at once; `close()` ends it. */
export function redisStore(options: RedisStoreOptions): RedisStore {
  return new ReportingStore(options);
}
