import { parseRange } from './address.ts';
import { Check } from './check.ts';
import type { Verdict } from './decision.ts';
import { formatDuration } from './duration.ts';
import { type Entry, entryId, type EntryPlace, type Lists, MAX_ENTRIES } from './lists.ts';
import type { Rule } from './rule.ts';

/** One refusal of one key, on its way to being counted towards a ban. */
export class Strike {
  /** Charge this to the store; `used` then tells how many refusals count. */
  readonly check: Check;
  private readonly rule: Rule;
  private readonly place: EntryPlace;
  private readonly offences: number;

  constructor({ limit: { rule }, key }: Check, lists: Lists, now: number) {
    const kind = rule.identity === 'address' && parseRange(key) ? 'address' : 'key';
    this.rule = rule;
    this.place = { list: 'ban', scope: rule.banScope, kind, subject: key };
    const last = lists.entries.size > 0 ? lists.entries.get(entryId(this.place)) : undefined;
    this.offences = last && last.keepUntil > now ? (last.offences ?? 0) : 0;
    // Each ban starts a new counter, so that stragglers of the burst that caused it do not count towards the next.
    this.check = new Check(rule.ban!.strikes, `${last?.since ?? 0}:${key}`, 1, rule.ban!.after);
  }

  /** The ban that this strike has earned, if it is the last straw and the lists have room. */
  ban(lists: Lists, now: number): Entry | undefined {
    const { after, withinMs, forMs, escalate, maxMs } = this.rule.ban!;
    if (this.check.used < after || lists.entries.size >= MAX_ENTRIES / 2) return undefined;
    const until = now + Math.min(maxMs, Math.round(forMs * escalate ** this.offences));
    return {
      ...this.place,
      since: now,
      until,
      keepUntil: until + Math.max(maxMs, withinMs),
      reason: `${after} refusals within ${formatDuration(withinMs)}`,
      rule: this.rule.name,
      offences: this.offences + 1,
    };
  }
}

function strikes(check: Check): boolean {
  return check.retryAfterMs > 0 && check.limit.rule.ban !== undefined;
}

/** One strike for each rule and key that refused the call. */
export function strikesOf(checks: readonly Check[], lists: Lists, now: number): Strike[] {
  return checks
    .filter(strikes)
    .filter(
      (check, index, all) =>
        index === all.findIndex((other) => other.key === check.key && other.limit.rule === check.limit.rule),
    )
    .map((check) => new Strike(check, lists, now));
}

export function hasStrikes(checks: readonly Check[]): boolean {
  return checks.some(strikes);
}

/** The refusal that brings a ban keeps its reason, but must not promise admission before the ban ends. */
export function extendToBan(verdict: Verdict, ban: Entry, now: number): void {
  verdict.retryAfterMs = Math.max(verdict.retryAfterMs, ban.until - now);
}
