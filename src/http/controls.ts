import { parseRange } from '../core/address.ts';
import type { PerLimit } from '../core/call.ts';
import type { Decision } from '../core/decision.ts';
import { show, WeirgateError } from '../core/errors.ts';
import { digest, isDigest } from '../core/keys.ts';
import { POLICY_SCOPE } from '../core/lists.ts';
import { checkOptions } from '../core/options.ts';
import { clearQuota, resetUsage, setQuota } from '../core/quotas.ts';
import {
  type Listing,
  LISTING_FIELDS,
  type ListingOptions,
  readSubject,
  Roster,
  type Subject,
} from '../core/roster.ts';
import type { Rule } from '../core/rule.ts';
import type { Engine } from '../core/store.ts';
import { listNames } from './fields.ts';
import { addressKey } from './key-source.ts';
import type { PolicyRule } from './rule.ts';

export interface SubjectOptions extends ListingOptions {
  /** The rule whose key this is. Without it, a key is stored as a digest if any rule counts by a credential. */
  rule?: string;
}

/** The rule's name may be left out if the policy has one rule. */
type RuleAndKey = [key: string] | [rule: string, key: string];

/** What an operator can do to a policy. A subject is an address, a CIDR range or a key as the client sends it. */
export interface PolicyControls {
  /** Refuses the subject with 403 in every policy on the store. */
  ban: (subject: string, options?: SubjectOptions) => Promise<void>;
  /** Resolves to whether a ban was in force. */
  unban: (subject: string) => Promise<boolean>;
  bans: () => AsyncIterable<Listing>;
  /** An allowed address is never limited or banned; an allowed key is exempt from the rules that count by it. */
  allow: (subject: string, options?: SubjectOptions) => Promise<void>;
  /** Takes an entry off the allowlist, and resolves to whether it was there. */
  disallow: (subject: string) => Promise<boolean>;
  allowlist: () => AsyncIterable<Listing>;
  /** What the rule would say to the key's next request. Changes nothing. */
  inspect: (...target: RuleAndKey) => Promise<Decision>;
  /** Forgets a key's usage. Its ban and its quota stay. */
  reset: (...target: RuleAndKey) => Promise<void>;
  /** Stores a count for one key that replaces the limit's own and the rule's `quota`. */
  setQuota: (...target: [...RuleAndKey, quota: PerLimit<number>]) => Promise<void>;
  clearQuota: (...target: RuleAndKey) => Promise<void>;
}

/**
 * The list entries that stand for an operator's text under `rules`. Text that might be a credential is never kept in
 * clear. With `ipv6Prefix`, a single IPv6 address stands for its whole prefix.
 */
export function subjectsFor<Req>(text: string, rules: readonly PolicyRule<Req>[], ipv6Prefix?: number): Subject[] {
  const subject = readSubject(typeof text === 'string' ? text.trim() : text);
  if (subject.kind === 'address') {
    const widened = ipv6Prefix === undefined ? undefined : addressKey(subject.subject, ipv6Prefix);
    return [{ kind: 'address', subject: widened ?? subject.subject }];
  }
  const key = text.trim();
  const hides = rules.some((rule) => rule.key.isSecret);
  const stored = rules
    .filter((rule) => typeof rule.key.identity === 'object')
    .filter((rule) => rule.key.parts.length === 1 || rule.key.parts.length === key.split('|').length)
    .map((rule) => ({ key: rule.key.fromText(key), isSafe: rule.key.isSecret || !hides }));
  const keys = (stored.length > 0 ? stored : [{ key: subject.subject, isSafe: !hides }]).map(({ key, isSafe }) =>
    isSafe || isDigest(key) ? key : digest(key),
  );
  return [...new Set(keys)].map((name) => ({ kind: 'key', subject: name }));
}

/** `rules` is asked at each call, so that it may grow. */
export function controlsFor<Req>(
  engine: Engine,
  rules: () => readonly PolicyRule<Req>[],
  ipv6Prefix: number,
): PolicyControls {
  const blacklist = new Roster(engine, 'ban', POLICY_SCOPE);
  const allowlist = new Roster(engine, 'allow', POLICY_SCOPE);

  function ruleNamed(name: unknown): PolicyRule<Req> {
    const all = rules();
    const found = name === undefined && all.length === 1 ? all[0] : all.find((rule) => rule.name === name);
    if (found) return found;
    const problem = name === undefined ? 'name the rule before the key' : `there is no rule ${show(name)}`;
    const names = listNames(all.map((rule) => rule.name));
    throw new WeirgateError('INVALID_OPTION', `${problem}. The rules are ${names}.`);
  }

  function locate(target: readonly unknown[]): { rule: PolicyRule<Req>; core: Rule; key: string } {
    const rule = ruleNamed(target.length > 1 ? target[0] : undefined);
    return { rule, ...rule.locate(target.at(-1) as string) };
  }

  async function add(roster: Roster, text: string, options: SubjectOptions = {}, prefix?: number): Promise<void> {
    checkOptions(options, [...LISTING_FIELDS, 'rule']);
    const { rule, ...listing } = options;
    const subjects = subjectsFor(text, rule === undefined ? rules() : [ruleNamed(rule)], prefix);
    await roster.add(subjects.map((subject) => [subject, listing]));
  }

  /** Text that reads as a malformed range may still be a banned key, which the roster can tell. */
  function aliasesOf(text: string): Subject[] {
    try {
      return [rules(), ...rules().map((rule) => [rule])].flatMap((some) => subjectsFor(text, some, ipv6Prefix));
    } catch {
      return [];
    }
  }

  return {
    ban: (subject, options) => add(blacklist, subject, options, ipv6Prefix),
    unban: (subject) => blacklist.remove(subject, aliasesOf(subject)),
    bans: () => blacklist.listings(),
    allow: (subject, options) => add(allowlist, subject, options),
    disallow: (subject) => allowlist.remove(subject, aliasesOf(subject)),
    allowlist: () => allowlist.listings(),
    async inspect(...target) {
      const { rule, core, key } = locate(target);
      const client = core.identity === 'address' ? (parseRange(target.at(-1)!) ?? parseRange(key)) : undefined;
      return engine.decide(rule.checksFor(core, key), 'peek', client?.base);
    },
    async reset(...target) {
      const { core, key } = locate(target);
      await resetUsage(engine, core, key);
    },
    async setQuota(...target) {
      const { core, key } = locate(target.slice(0, -1));
      await setQuota(engine, core, key, target.at(-1) as PerLimit<number>);
    },
    async clearQuota(...target) {
      const { core, key } = locate(target);
      await clearQuota(engine, core, key);
    },
  };
}
