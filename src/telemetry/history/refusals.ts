import { kindOfText } from '../../common/address.ts';
import { detach } from '../../common/text.ts';
import { SOLE_LIMIT } from '../../options/limit.ts';
import type { Clock } from '../../options/store.ts';
import type { Refusal } from '../refusal.ts';
import { minuteOf } from '../statistics/pages.ts';
import { Budget } from './budget.ts';
import type { HistoryEvent } from './logs.ts';

/** How many clients are named for each cause: at once, and then each second. A client counts anew in each minute. */
const BURST = 1000;
const PER_SECOND = 5;

interface Tally {
  readonly event: HistoryEvent;
  unreported: number;
}

/** The refusals that share a rule, a limit and a reason. Each has its own budget, so that a flood hides no other. */
interface Cause extends Pick<Refusal, 'rule' | 'limit' | 'reason' | 'isByAddress'> {
  readonly budget: Budget;
  readonly clients: Map<string, Tally>;
  /** Those of the clients for whom the budget had no room. */
  unnamed: Tally | undefined;
}

/** Counts each client's refusals in the current minute. A refusal costs one look-up, and memory is bounded. */
export class RefusalCounter {
  private readonly causes = new Map<string | undefined, Cause[]>();
  private changed: Tally[] = [];
  private last: Cause | undefined;
  private minute = 0;

  constructor(private readonly clock: Clock) {}

  count(refusal: Refusal): void {
    const cause = this.last && isOfCause(refusal, this.last) ? this.last : (this.last = this.causeOf(refusal));
    const tally = cause.clients.get(refusal.key) ?? this.tallyFor(cause, refusal);
    if (tally.unreported++ === 0) this.changed.push(tally);
  }

  /** The events whose counts have grown since the last call. Call it about once a second. */
  collect(now: number): HistoryEvent[] {
    const events = this.changed.map((tally) => {
      tally.event.count! += tally.unreported;
      tally.unreported = 0;
      return tally.event;
    });
    this.changed = [];
    const isNewMinute = minuteOf(now) !== this.minute;
    this.minute = minuteOf(now);
    for (const cause of [...this.causes.values()].flat()) {
      cause.budget.refill(now);
      if (!isNewMinute) continue;
      cause.clients.clear();
      cause.unnamed = undefined;
    }
    return events;
  }

  private causeOf(refusal: Refusal): Cause {
    const { rule, limit, reason, isByAddress } = refusal;
    const ofRule = this.causes.get(rule) ?? [];
    const found = ofRule.find((cause) => isOfCause(refusal, cause));
    if (found) return found;
    const budget = new Budget(BURST, PER_SECOND);
    const cause = { rule, limit, reason, isByAddress, budget, clients: new Map<string, Tally>(), unnamed: undefined };
    this.causes.set(rule, [...ofRule, cause]);
    return cause;
  }

  private tallyFor(cause: Cause, { key: given, ban }: Refusal): Tally {
    if (given === '' || !cause.budget.spend()) return (cause.unnamed ??= this.createTally(cause));
    const key = detach(given);
    const tally = this.createTally(cause, key);
    // The entries of a feed or an import have no events of their own, so the refusal has to tell.
    if (ban && ban.rule === undefined)
      Object.assign(tally.event, { feed: ban.feed, batch: ban.batch, cause: ban.reason });
    cause.clients.set(key, tally);
    return tally;
  }

  private createTally({ rule, limit, reason, isByAddress }: Cause, key?: string): Tally {
    const kind = key === undefined ? undefined : isByAddress ? kindOfText(key) : 'key';
    const named = limit === SOLE_LIMIT ? undefined : limit;
    const event = { at: this.clock(), type: 'refused', key, kind, rule, limit: named, reason, count: 0 } as const;
    return { event, unreported: 0 };
  }
}

function isOfCause(refusal: Refusal, cause: Cause): boolean {
  return (
    refusal.rule === cause.rule &&
    refusal.reason === cause.reason &&
    refusal.limit === cause.limit &&
    refusal.isByAddress === cause.isByAddress
  );
}
