import type { Check } from '../../core/check.ts';
import type { Verdict } from '../../core/decision.ts';
import type { Lists } from '../../core/lists.ts';
import { extendToBan, Strike } from '../../core/strikes.ts';
import type { Ledger } from '../memory/ledger.ts';
import { CHARGE } from './job.ts';
import { CheckMap } from './check-map.ts';
import type { StoreClock } from './clock.ts';
import { change } from './change.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { ListWriter } from './list-writer.ts';

/** A key that is further than this from a ban has its refusals answered at once and sent to Redis in bulk. */
const NEAR_BAN = 100;
const MAX_TALLIES = 100_000;

/** The refusals of one key under one rule, since its last ban. */
interface Tally {
  readonly offender: Check;
  readonly strike: Strike;
  /** The count in Redis, with what is on its way there. Undefined until Redis has answered. */
  known: number | undefined;
  unsent: number;
  /** The refusals that wait to hear whether they brought a ban, with their place among the unsent. */
  waiting: { verdict: Verdict; place: number }[];
  sending: Promise<void> | undefined;
  isIdle: boolean;
}

/** Counts refusals in Redis, and bans a key before the refusal that earns it is answered. */
export class Striker {
  private readonly tallies = new CheckMap<Tally>();
  private readonly dispatcher: Dispatcher;
  private readonly clock: StoreClock;
  private readonly lists: Lists;
  private readonly writer: ListWriter;
  private readonly ledger: Ledger;

  constructor(dispatcher: Dispatcher, clock: StoreClock, lists: Lists, writer: ListWriter, ledger: Ledger) {
    this.dispatcher = dispatcher;
    this.clock = clock;
    this.lists = lists;
    this.writer = writer;
    this.ledger = ledger;
  }

  /** Returns a promise if the verdict has to wait for the count, which may change it. */
  strike(offender: Check, verdict: Verdict): Promise<void> | undefined {
    const tally = this.tallyOf(offender);
    const { standing } = tally.strike;
    if (standing) {
      this.tallies.delete(offender);
      verdict.shut('banned', Math.max(1, standing.until - this.clock.now()));
      return undefined;
    }
    tally.unsent++;
    tally.isIdle = false;
    if (tally.known !== undefined && tally.strike.check.count - tally.known - tally.unsent > NEAR_BAN) return undefined;
    tally.waiting.push({ verdict, place: tally.unsent });
    return (tally.sending ??= Promise.resolve().then(() => this.send(tally)));
  }

  /** Sends the refusals that nobody waits for, and drops the tallies that have had none since the last time. */
  async flush(): Promise<void> {
    const trips = [];
    for (const tally of this.tallies.values()) {
      if (tally.isIdle) this.tallies.delete(tally.offender);
      else if (tally.unsent > 0 && !tally.sending) trips.push(this.send(tally));
      tally.isIdle = true;
    }
    await Promise.all(trips);
  }

  private tallyOf(offender: Check): Tally {
    const kept = this.tallies.get(offender);
    const isKept = kept?.offender.limit === offender.limit;
    if (isKept && kept.strike.isCurrent(this.lists)) return kept;
    const strike = new Strike(offender, this.lists, this.clock.now());
    const tally = { offender, strike, known: undefined, unsent: 0, waiting: [], sending: undefined, isIdle: false };
    if (kept || this.tallies.size < MAX_TALLIES) this.tallies.set(offender, tally);
    return tally;
  }

  private async send(tally: Tally): Promise<void> {
    const { strike, unsent, waiting } = tally;
    const { check } = strike;
    Object.assign(tally, { unsent: 0, waiting: [], sending: undefined });
    if (tally.known !== undefined) tally.known += unsent;
    const { used: before } = await change(this.dispatcher, CHARGE, check, unsent).catch(() => {
      this.ledger.charge(check, unsent, this.clock.now());
      return { used: Math.max(0, check.used - unsent) };
    });
    check.used = before + unsent;
    tally.known = Math.max(tally.known ?? 0, check.used);

    const now = this.clock.now();
    const earned = strike.isCurrent(this.lists) ? strike.ban(this.lists, now) : undefined;
    await (earned ? this.writer.ban(earned, strike.lastBan) : undefined);
    const ban = earned ?? strike.latestBan(this.lists);
    if (!ban || ban.until <= now) return;
    for (const { verdict, place } of waiting) {
      if (before + place > check.count && !(earned && place === 1)) verdict.shut('banned', ban.until - now);
      else if (before + place >= check.count) extendToBan(verdict, ban, now);
    }
  }
}
