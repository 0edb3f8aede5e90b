import { parseRange } from '../../common/address.ts';
import { formatDuration } from '../../options/duration.ts';
import { type Check, type CheckResult, createCheck, detached } from '../check.ts';
import { type Entry, entryId, type EntryPlace, type Lists } from '../lists/lists.ts';

/** Whether the result is a refusal that counts towards a ban. */
export function isStrike({ retryAfterMs, check, doubt }: CheckResult): boolean {
  return retryAfterMs > 0 && check.rule.ban !== undefined && doubt === undefined;
}

/** Where the automatic bans of the check's rule and key are listed. */
export function banPlaceOf({ rule, key }: Check): EntryPlace {
  const kind = rule.keyKind === 'address' && parseRange(key) ? 'address' : 'key';
  return { list: 'ban', scope: rule.banScope, kind, subject: key };
}

/** The refusals of one key under one rule since its last ban: where they are counted, and the ban that they lead to. */
export class Strikes {
  /** The check that was refused. */
  readonly refused: Check;
  /** Names the counter of the refusals. */
  readonly counter: Check;
  /** When the key's last ban began, or 0. */
  readonly lastBanSince: number;
  private readonly lists: Lists;
  private readonly place: EntryPlace;
  private readonly offences: number;
  private id: string | undefined;

  constructor(refused: Check, lists: Lists, now: number) {
    this.refused = detached(refused);
    const { rule, key } = this.refused;
    this.lists = lists;
    this.place = banPlaceOf(this.refused);
    const last = this.latestBan();
    this.offences = last && last.keepUntil > now ? (last.offences ?? 0) : 0;
    this.lastBanSince = last?.since ?? 0;
    // Each ban starts a new counter, so that the rest of the burst that caused it does not count towards the next.
    const counter = createCheck(rule, rule.ban!.strikes, `${this.lastBanSince}:${key}`);
    this.counter = counter.limit.algorithm === 'distinct' ? { ...counter, value: refused.value } : counter;
  }

  /** The key's latest ban, ended or not. */
  latestBan(): Entry | undefined {
    const { entries } = this.lists;
    return entries.size > 0 ? entries.get((this.id ??= entryId(this.place))) : undefined;
  }

  /** Whether the key has been neither banned nor unbanned since this was made. */
  get isCurrent(): boolean {
    return (this.latestBan()?.since ?? 0) === this.lastBanSince;
  }

  /** The ban that `total` refusals earn, if they are enough. */
  banFor(total: number, now: number): Entry | undefined {
    const { rule } = this.refused;
    const { after, withinMs, forMs, escalate, maxMs } = rule.ban!;
    if (total < after || !this.isCurrent) return undefined;
    const until = now + Math.min(maxMs, Math.round(forMs * escalate ** this.offences));
    return {
      ...this.place,
      // Its start tells it from the last ban.
      since: Math.max(now, this.lastBanSince + 1),
      until,
      keepUntil: until + Math.max(maxMs, withinMs),
      reason: `${after} ${this.counter.value > 0 ? 'addresses banned' : after > 1 ? 'refusals' : 'refusal'} within ${formatDuration(withinMs)}`,
      rule: rule.name,
      offences: this.offences + 1,
    };
  }
}
