import { after, all, type MaybePromise } from '../../common/maybe-promise.ts';
import type { Clock } from '../../options/store.ts';
import type { Check, CheckResult } from '../check.ts';
import { CounterMap } from '../counter-map.ts';
import type { CounterStore, LocalCounterStore } from '../counter-store.ts';
import type { ListStore } from '../lists/list-store.ts';
import { networkRefusalOf } from './network.ts';
import { isStrike, Strikes } from './strike.ts';

/** A key that is more than this many refusals from a ban has its refusals answered at once, and sent to the store in bulk. */
const NEAR_BAN = 100;
const MAX_BUFFERED_KEYS = 100_000;

/** An automatic ban that is in force once a refusal has been counted. */
export interface AutoBan {
  readonly until: number;
  /** Whether this refusal earned it. Otherwise an earlier one did, while this call was under way. */
  readonly isBroughtByCall: boolean;
}

interface StrikeBuffer {
  readonly strikes: Strikes;
  /** The count in the store, with what is on its way there. Undefined until the store has answered. */
  known: number | undefined;
  unsent: number;
  /** Whether there has been no refusal since the last flush. */
  isIdle: boolean;
}

function stricter(a: AutoBan | undefined, b: AutoBan | undefined): AutoBan | undefined {
  if (!a || !b) return a ?? b;
  return { until: Math.max(a.until, b.until), isBroughtByCall: a.isBroughtByCall && b.isBroughtByCall };
}

/** Counts refusals, and bans a key before the refusal that earns it is answered. */
export class AutoBanCounter {
  /** Only for a store that has to be waited for. */
  private readonly buffers = new CounterMap<StrikeBuffer>();

  constructor(
    private readonly counters: CounterStore,
    private readonly standIn: LocalCounterStore | undefined,
    private readonly listStore: ListStore,
    private readonly clock: Clock,
  ) {}

  /** Counts one strike for each rule and key that refused a call. */
  count(results: readonly CheckResult[]): MaybePromise<AutoBan | undefined> {
    if (results.length === 1) return this.strike(results[0].check);
    const refused = results.filter(isStrike).map(({ check }) => check);
    const distinct = refused.filter(
      (check) => check === refused.find(({ rule, key }) => rule === check.rule && key === check.key),
    );
    return after(all(distinct.map((check) => this.strike(check))), (bans) => bans.reduce(stricter));
  }

  /** Sends the buffered refusals, and forgets the keys that have had none since the last time. */
  async flush(): Promise<void> {
    const trips = [];
    for (const buffer of this.buffers.values()) {
      if (buffer.isIdle) this.buffers.delete(buffer.strikes.refused);
      else if (buffer.unsent > 0) trips.push(this.send(buffer));
      buffer.isIdle = true;
    }
    await all(trips);
  }

  private strike(check: Check): MaybePromise<AutoBan | undefined> {
    let buffer = this.buffers.get(check);
    if (buffer?.strikes.refused.rule !== check.rule || !buffer.strikes.isCurrent) {
      const now = this.clock();
      buffer = { strikes: new Strikes(check, this.listStore.lists, now), known: undefined, unsent: 0, isIdle: false };
      const until = buffer.strikes.latestBan()?.until ?? 0;
      if (until > now) return { until, isBroughtByCall: false };
      if (this.standIn && this.buffers.size < MAX_BUFFERED_KEYS) this.buffers.set(check, buffer);
    }
    buffer.unsent++;
    buffer.isIdle = false;
    const isFar = buffer.known !== undefined && check.rule.ban!.after - buffer.known - buffer.unsent > NEAR_BAN;
    return isFar ? undefined : this.send(buffer);
  }

  private send(buffer: StrikeBuffer): MaybePromise<AutoBan | undefined> {
    const { strikes, unsent: amount } = buffer;
    const charge = { verb: 'charge', check: strikes.counter, amount } as const;
    buffer.unsent = 0;
    if (buffer.known !== undefined) buffer.known += amount;
    return after(this.counters.adjust(charge), (outcome) => {
      const total = amount + (outcome.status === 'failed' ? this.standIn!.adjust(charge) : outcome).usedBefore;
      buffer.known = Math.max(buffer.known ?? 0, total);
      return this.banAfter(strikes, total);
    });
  }

  /** Counts an address that has just been banned towards the ban of its network. */
  private countInNetwork(banned: Check, now: number): MaybePromise<AutoBan | undefined> {
    const refusal = networkRefusalOf(banned);
    const strikes = refusal && new Strikes(refusal, this.listStore.lists, now);
    if (!strikes || (strikes.latestBan()?.until ?? 0) > now) return undefined;
    return this.send({ strikes, known: undefined, unsent: 1, isIdle: false });
  }

  private banAfter(strikes: Strikes, total: number): MaybePromise<AutoBan | undefined> {
    const threshold = strikes.counter.count;
    if (total < threshold) return undefined;
    const now = this.clock();
    const earned = strikes.banFor(total, now);
    const room = earned && (strikes.latestBan() !== undefined || this.listStore.lists.roomForBan(now));
    if (typeof room === 'object') void this.listStore.putSoon(room, room.since);
    if (earned && room) {
      const trips = all([
        this.listStore.putSoon(earned, strikes.lastBanSince),
        this.countInNetwork(strikes.refused, now),
      ]);
      return after(trips, ([, wider]) => ({ until: Math.max(earned.until, wider?.until ?? 0), isBroughtByCall: true }));
    }
    const until = strikes.latestBan()?.until ?? 0;
    return until > now ? { until, isBroughtByCall: total === threshold } : undefined;
  }
}
