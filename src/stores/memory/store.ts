import type { Address } from '../../core/address.ts';
import type { Check } from '../../core/check.ts';
import { UNAVAILABLE_RETRY_MS, Verdict } from '../../core/decision.ts';
import { inField } from '../../core/errors.ts';
import { type Entry, entryId, type EntryPlace, Lists } from '../../core/lists.ts';
import { checkOptions, type Clock, readClock, readInteger } from '../../core/options.ts';
import { Registry } from '../../core/registry.ts';
import type { Limit } from '../../core/rule.ts';
import { counted, screen } from '../../core/screen.ts';
import { type Amendment, type Engine, type Mode, runClosers, type ShortCut, type Store } from '../../core/store.ts';
import { extendToBan, hasStrikes, offenders, Strike } from '../../core/strikes.ts';
import { MemoryBoard } from './board.ts';
import { DEFAULT_MAX_KEYS, Ledger } from './ledger.ts';
import { TableShortCut } from './short-cut.ts';

export interface MemoryStoreOptions {
  /** The most counters kept; a key has one for each limit. Default: 1,000,000. */
  maxKeys?: number;
  /** Epoch milliseconds, for tests and replay. Default: `Date.now`. */
  clock?: () => number;
}

export interface MemoryStore extends Store {
  readonly kind: 'memory';
}

/** A Map holds 2^24 entries, deleted ones included until it is rebuilt. */
const LARGEST_MAX_KEYS = 8_000_000;

class MemoryEngine implements Engine {
  readonly kind = 'memory';
  readonly registry = new Registry();
  readonly lists = new Lists();
  readonly board = new MemoryBoard(() => this.now());
  readonly closers = new Set<() => void | Promise<void>>();
  readonly trouble = undefined;
  readonly latencyObservers = new Set<(ms: number) => void>();
  private readonly ledger: Ledger;
  private readonly clock: Clock | undefined;

  constructor(maxKeys: number, clock: Clock | undefined) {
    this.ledger = new Ledger(maxKeys);
    this.clock = clock;
  }

  now(): number {
    return this.clock ? this.clock() : Date.now();
  }

  decide(checks: Check[], mode: Mode, address?: Address): Verdict {
    const now = this.now();
    if (this.lists.entries.size > 0) {
      const ban = screen(this.lists, checks, address, now);
      if (ban) return new Verdict(this, checks, false).shut('banned', ban.until - now);
      return this.count(checks, counted(checks), mode, now);
    }
    return this.count(checks, checks, mode, now);
  }

  shortCut(limit: Limit): ShortCut | undefined {
    return limit.maxHoldMs === undefined ? new TableShortCut(this, this.ledger.tableOf(limit), limit) : undefined;
  }

  amend(amendments: Amendment[]): void {
    const now = this.now();
    for (const amendment of amendments) this.ledger.amend(amendment, now);
  }

  async edit(put: Entry[], remove: EntryPlace[]): Promise<void> {
    this.lists.sweep(2 * put.length, this.now());
    this.lists.checkRoomFor(put);
    for (const place of remove) this.lists.delete(entryId(place));
    for (const entry of put) this.lists.put(entry);
  }

  async sync(): Promise<void> {}

  private count(checks: Check[], charged: Check[], mode: Mode, now: number): Verdict {
    const hadRoom = this.ledger.decide(charged, mode !== 'peek', now);
    const verdict = new Verdict(this, checks, false);
    if (!hadRoom && checks.some(({ limit }) => limit.rule.onStoreError !== 'allow')) {
      return verdict.shut('unavailable', UNAVAILABLE_RETRY_MS);
    }
    if (!verdict.allowed && mode === 'take' && hasStrikes(checks)) this.strike(verdict, now);
    return verdict;
  }

  private strike(verdict: Verdict, now: number): void {
    this.lists.sweep(2, now);
    for (const check of offenders(verdict.checks)) {
      const strike = new Strike(check, this.lists, now);
      if (strike.standing) continue;
      this.ledger.charge(strike.check, 1, now);
      const ban = strike.ban(this.lists, now);
      if (!ban) continue;
      this.lists.put(ban);
      extendToBan(verdict, ban, now);
    }
  }
}

/** State in this process alone. It sets no timer, so it needs no closing. */
export function memoryStore(options: MemoryStoreOptions = {}): MemoryStore {
  checkOptions(options, ['maxKeys', 'clock']);
  const maxKeys = inField('maxKeys', () => readInteger(options.maxKeys ?? DEFAULT_MAX_KEYS, 1, LARGEST_MAX_KEYS));
  const engine = new MemoryEngine(maxKeys, readClock(options.clock));
  return { kind: 'memory', engine, close: () => runClosers(engine) };
}
