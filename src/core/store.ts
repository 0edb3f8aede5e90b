import type { Address } from './address.ts';
import type { Check } from './check.ts';
import type { Decision, Verdict } from './decision.ts';
import { WeirgateError } from './errors.ts';
import type { Entry, EntryPlace, Lists } from './lists.ts';
import type { Registry } from './registry.ts';
import type { Limit } from './rule.ts';

/** Where state lives. Make one with `memoryStore` or `redisStore`, and share it between limiters. */
export interface Store {
  /** @internal */
  readonly engine: Engine;
  /** Ends the store's connections once the calls under way are answered. */
  close(): Promise<void>;
}

/** `retry` is a `take` whose refusal does not count towards a ban. */
export type Mode = 'take' | 'retry' | 'peek';

/** A change to a counter that needs no room. */
export interface Amendment {
  readonly verb: 'refund' | 'charge' | 'reset';
  readonly check: Check;
  readonly amount: number;
}

/** A change to one page of a `Board`. The page expires `ttlMs` after its last change. */
export interface PageUpdate {
  readonly page: string;
  readonly ttlMs: number;
  /** Whole numbers to add to fields. */
  readonly add?: Readonly<Record<string, number>>;
  readonly set?: Readonly<Record<string, string>>;
  readonly remove?: readonly string[];
}

/** Expiring pages of named fields that instances leave for operators. Both methods reject if the store is down. */
export interface Board {
  write(updates: readonly PageUpdate[]): Promise<void>;
  /** A page that does not exist is empty. */
  read(pages: readonly string[]): Promise<Map<string, string>[]>;
}

/** A quicker way to take one unit of one limit. */
export interface ShortCut {
  /** Undefined, with nothing changed, if the call has to go the usual way. */
  take(key: string): Decision | undefined;
}

/** The contract between the core and a store. Methods return a promise only if they have to wait. */
export interface Engine {
  readonly kind: 'memory' | 'redis';
  readonly registry: Registry;
  readonly lists: Lists;
  readonly board: Board;
  /** Each is awaited when the store closes, while it still works. */
  readonly closers: Set<() => void | Promise<void>>;
  /** Why calls are being decided without the shared store, for operators; undefined while all is well. */
  readonly trouble: string | undefined;
  /** Each is called with the milliseconds that a trip to the shared store took. */
  readonly latencyObservers: Set<(ms: number) => void>;
  /** The store's time in epoch milliseconds, as well as this process knows it. */
  now(): number;
  /**
   * Screens the checks and the client's address against the lists, charges every check or none, and counts a refusal
   * towards bans. The promise never rejects.
   */
  decide(checks: Check[], mode: Mode, address?: Address): Verdict | Promise<Verdict>;
  shortCut?(limit: Limit): ShortCut | undefined;
  /** Rejects only if a reset could not be made. Refunds and charges are kept until the store is back. */
  amend(amendments: Amendment[]): void | Promise<void>;
  /** Changes the lists, all or nothing. Rejects if the store is down. */
  edit(put: Entry[], remove: EntryPlace[]): Promise<void>;
  /** Brings `lists` up to date. Rejects if the store is down. */
  sync(): Promise<void>;
}

/** Reads the `store` option. */
export function engineOf(store: unknown): Engine {
  const engine = (store as Partial<Store> | null | undefined)?.engine;
  if (typeof engine?.decide === 'function') return engine;
  const problem = `expected memoryStore() from 'weirgate' or redisStore({ url }) from 'weirgate/redis'`;
  throw new WeirgateError('INVALID_OPTION', problem, ['store']);
}

export async function runClosers({ closers }: Engine): Promise<void> {
  const pending = [...closers];
  closers.clear();
  await Promise.allSettled(pending.map(async (close) => close()));
}
