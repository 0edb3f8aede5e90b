// Who was refused, by which rule and why: the one answer for the statistics, the history and traces.
import { digest } from '../common/keys.ts';
import { type CheckResult, isRefused } from '../engine/check.ts';
import type { Entry } from '../engine/lists/lists.ts';
import { type Rule, writtenName } from '../engine/rule.ts';
import type { Verdict } from '../engine/verdict.ts';
import type { Client } from '../policy/client.ts';
import type { AppliedRule, PolicyDecision, PolicyRefusalReason } from '../policy/decision.ts';

export interface Refusal {
  /** Undefined if no rule had a say, as for a denied address. */
  readonly rule: string | undefined;
  /** The name of the limit that had no room. */
  readonly limit: string | undefined;
  readonly reason: PolicyRefusalReason;
  /** As it is stored. Empty if nothing is known of the client. */
  readonly key: string;
  /** Whether the key is the client's address, unless a caller of the JSON API gave other text for one. */
  readonly isByAddress: boolean;
  readonly ban?: Entry;
}

/** A rule for all clients together has no key that tells them apart, so they are named by address. */
export function clientUnder({ key }: AppliedRule, client: Client | undefined): string {
  const [check] = key.checks;
  return check.rule.keyKind === 'global' ? (client?.key ?? '') : check.key;
}

export function namesByAddress({ key }: AppliedRule): boolean {
  return typeof key.checks[0].rule.keyKind === 'string';
}

function longestWait(results: readonly CheckResult[]): CheckResult | undefined {
  let longest: CheckResult | undefined;
  for (const result of results)
    if (isRefused(result) && (!longest || result.retryAfterMs > longest.retryAfterMs)) longest = result;
  return longest;
}

function under(applied: AppliedRule, client: Client | undefined, reason: PolicyRefusalReason, limit?: string): Refusal {
  const key = clientUnder(applied, client);
  return { rule: applied.rule.name, limit, reason, key, isByAddress: namesByAddress(applied) };
}

function ofAddress(client: Client | undefined, reason: PolicyRefusalReason, rule?: string): Refusal {
  return { rule, limit: undefined, reason, key: client?.key ?? '', isByAddress: true };
}

/** Names what the ban is on, and not the other keys that its client's request had. */
function ofBan(ban: Entry, applied: readonly AppliedRule[], client: Client | undefined): Refusal {
  if (ban.kind === 'address') return ofAddress(client, 'banned', ban.rule && writtenName(ban.rule));
  const keyed = applied.filter((each) => !each.rule.isShadow && !namesByAddress(each));
  const holder =
    keyed.find(({ key }) => key.checks[0].key === ban.subject) ??
    keyed.find(({ key }) => digest(key.checks[0].key) === ban.subject);
  const key = holder?.key.checks[0].key ?? ban.subject;
  return { rule: ban.rule ?? holder?.rule.name, limit: undefined, reason: 'banned', key, isByAddress: false };
}

/** No rule had a say, but support knows a customer by its key rather than by its address. */
function ofShedding(applied: readonly AppliedRule[], client: Client | undefined): Refusal {
  const keyed = applied.find((each) => !each.rule.isShadow && !namesByAddress(each));
  return keyed ? { ...under(keyed, client, 'overloaded'), rule: undefined } : ofAddress(client, 'overloaded');
}

/** Calls `visit` once for each rule that refused the request, or else once. */
export function forEachRefusal(
  { reason, verdict, applied, keyless }: PolicyDecision,
  client: Client | undefined,
  visit: (refusal: Refusal) => void,
): void {
  if (reason === undefined) return;
  if (verdict?.ban) return visit({ ...ofBan(verdict.ban, applied, client), ban: verdict.ban });
  if (reason === 'overloaded') return visit(ofShedding(applied, client));
  let isExplained = false;
  for (const each of reason === 'denied' ? [] : applied) {
    const refused = longestWait(each.results);
    if (each.rule.isShadow || (!refused && reason !== 'unavailable')) continue;
    visit(under(each, client, reason, refused?.check.limit.name));
    isExplained = true;
  }
  if (!isExplained) visit(ofAddress(client, reason, keyless?.name));
}

export function limiterRefusal({ name }: Rule, { reason, results, ban }: Verdict): Refusal {
  const refused = longestWait(results);
  const { check } = refused ?? (ban && results.find((result) => result.check.key === ban.subject)) ?? results[0];
  return { rule: name, limit: refused?.check.limit.name, reason: reason!, key: check.key, isByAddress: false, ban };
}
