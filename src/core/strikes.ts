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
  /** The key's ban, if one was already in force: such a refusal was on its way when the ban came. */
  readonly standing: Entry | undefined;
  /** When the key's last ban began, or 0. */
  readonly lastBan: number;
  private readonly rule: Rule;
  private readonly place: EntryPlace;
  private readonly offences: number;
  private id: string | undefined;

  constructor({ limit: { rule }, key }: Check, lists: Lists, now: number) {
    const kind = rule.identity === 'address' && parseRange(key) ? 'address' : 'key';
    this.rule = rule;
    this.place = { list: 'ban', scope: rule.banScope, kind, subject: key };
    const last = this.latestBan(lists);
    this.offences = last && last.keepUntil > now ? (last.offences ?? 0) : 0;
    this.standing = last && last.until > now ? last : undefined;
    this.lastBan = last?.since ?? 0;
    // Each ban starts a new counter, so that stragglers of the burst that caused it do not count towards the next.
    this.check = new Check(rule.ban!.strikes, `${this.lastBan}:${key}`, 1, rule.ban!.after);
  }

  /** The key's latest automatic ban, ended or not. */
  latestBan(lists: Lists): Entry | undefined {
    return lists.entries.size > 0 ? lists.entries.get((this.id ??= entryId(this.place))) : undefined;
  }

  /** Whether the key has been neither banned nor pardoned since this strike was made. */
  isCurrent(lists: Lists): boolean {
    return (this.latestBan(lists)?.since ?? 0) === this.lastBan;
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

/** The checks that earn a strike: one for each rule and key that refused the call. */
export function offenders(checks: readonly Check[]): Check[] {
  const refusing = checks.filter(strikes);
  if (refusing.length === 1) return refusing;
  return refusing.filter(
    (check) => check === refusing.find(({ key, limit }) => key === check.key && limit.rule === check.limit.rule),
  );
}

export function hasStrikes(checks: readonly Check[]): boolean {
  return checks.some(strikes);
}

/** The refusal that brings a ban keeps its reason, but must not promise admission before the ban ends. */
export function extendToBan(verdict: Verdict, ban: Entry, now: number): void {
  verdict.retryAfterMs = Math.max(verdict.retryAfterMs, ban.until - now);
}
