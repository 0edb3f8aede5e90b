import { parseRange } from '../common/address.ts';
import { show, WeirgateError } from '../common/errors.ts';
import { digest, isDigest, readKey } from '../common/keys.ts';
import { checkOptions, listNames } from '../common/values.ts';
import { resetDistinctOnUnban } from '../engine/bans/unbanning.ts';
import { decide } from '../engine/decide.ts';
import type { Engine } from '../engine/engine.ts';
import {
  ListEditor,
  type Listing,
  LISTING_FIELDS,
  type ListingOptions,
  readSubject,
  type Subject,
} from '../engine/lists/list-editor.ts';
import { clearQuota, type QuotaOptions, setQuota } from '../engine/lists/quotas.ts';
import type { StoredPlanOptions } from '../engine/lists/stored-plans.ts';
import { POLICY_SCOPE, type Rule } from '../engine/rule.ts';
import { resetUsage } from '../engine/settlement.ts';
import type { Decision } from '../engine/verdict.ts';
import type { PerLimit } from '../options/take.ts';
import { addressKey } from './client.ts';
import { deviceKeys } from './devices/places.ts';
import { assignPlan, type PlanHolder, unassignPlan } from './plans.ts';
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
  /** Stores a count for one key that replaces the limit's own, its plan's and the rule's `quota`. */
  setQuota: (...target: [...RuleAndKey, quota: PerLimit<number>, options?: QuotaOptions]) => Promise<void>;
  clearQuota: (...target: RuleAndKey) => Promise<void>;
  /** Stores a key's plan. Without a rule, it holds under every rule that names the plan and counts by such a key. */
  setPlan: (...target: [...RuleAndKey, plan: string, options?: StoredPlanOptions]) => Promise<void>;
  /** Resolves to whether the key had a stored plan. */
  clearPlan: (...target: RuleAndKey) => Promise<boolean>;
}

/**
 * The list entries that stand for an operator's text under `rules`. Text that might be a credential is never kept in
 * clear. With `ipv6Prefix`, a single IPv6 address stands for its whole prefix.
 */
export function subjectsFor(text: string, rules: readonly PolicyRule[], ipv6Prefix?: number): Subject[] {
  const subject = readSubject(typeof text === 'string' ? text.trim() : text);
  if (subject.kind === 'address') {
    const widened = ipv6Prefix === undefined ? undefined : addressKey(subject.subject, ipv6Prefix);
    return [{ kind: 'address', subject: widened ?? subject.subject }];
  }
  const key = text.trim();
  const hides = rules.some((rule) => rule.key.isSecret);
  const stored = rules
    .filter((rule) => typeof rule.key.kind === 'object' && rule.key.name !== 'network')
    .filter((rule) => rule.key.parts.length === 1 || rule.key.parts.length === key.split('|').length)
    .map((rule) => ({ key: rule.key.fromText(key), isSafe: rule.key.isSecret || !hides }));
  const keys = (stored.length > 0 ? stored : [{ key: subject.subject, isSafe: !hides }]).map(({ key, isSafe }) =>
    isSafe || isDigest(key) ? key : digest(key),
  );
  return [...new Set(keys)].map((name) => ({ kind: 'key', subject: name }));
}

/** The key's counters under each rule that could count it. */
function locateAll(rules: readonly PolicyRule[], text: string): PlanHolder['locations'] {
  readKey(text);
  return rules.flatMap((rule) => {
    try {
      return rule.key.kind === 'global' && text !== 'global' ? [] : [rule.locate(text)];
    } catch (error) {
      if (error instanceof WeirgateError) return [];
      throw error;
    }
  });
}

/** `rules` may grow later. */
export function controlsFor(engine: Engine, rules: readonly PolicyRule[], ipv6Prefix: number): PolicyControls {
  const blacklist = new ListEditor(
    resetDistinctOnUnban(engine, () => rules.flatMap((rule) => rule.engineRules)),
    'ban',
    POLICY_SCOPE,
  );
  const allowlist = new ListEditor(engine, 'allow', POLICY_SCOPE);

  function ruleNamed(name: unknown): PolicyRule {
    const found = name === undefined && rules.length === 1 ? rules[0] : rules.find((rule) => rule.name === name);
    if (found) return found;
    const problem = name === undefined ? 'name the rule before the key' : `there is no rule ${show(name)}`;
    const names = listNames(rules.map((rule) => rule.name));
    throw new WeirgateError('INVALID_OPTION', `${problem}. The rules are ${names}.`);
  }

  function locate(target: readonly unknown[]): { rule: PolicyRule; counting: Rule; key: string } {
    const rule = ruleNamed(target.length > 1 ? target[0] : undefined);
    return { rule, ...rule.locate(target.at(-1) as string) };
  }

  function holderOf(target: readonly unknown[]): PlanHolder {
    const isRuleNamed = target.length > 1;
    return { locations: isRuleNamed ? [locate(target)] : locateAll(rules, target[0] as string), isRuleNamed, rules };
  }

  async function add(editor: ListEditor, text: string, options: SubjectOptions = {}, prefix?: number): Promise<void> {
    checkOptions(options, [...LISTING_FIELDS, 'rule']);
    const { rule, ...listing } = options;
    const subjects = subjectsFor(text, rule === undefined ? rules : [ruleNamed(rule)], prefix);
    await editor.add(subjects.map((subject) => [subject, listing]));
  }

  /** Text that reads as a malformed range may still be a banned key, which the editor can tell. */
  function aliasesOf(text: string): Subject[] {
    try {
      return [rules, ...rules.map((rule) => [rule])].flatMap((some) => subjectsFor(text, some, ipv6Prefix));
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
      const { rule, counting, key } = locate(target);
      const client = counting.keyKind === 'address' ? (parseRange(target.at(-1)!) ?? parseRange(key)) : undefined;
      return decide(engine, rule.keyFor(counting, key).checks, 'peek', client?.base);
    },
    async reset(...target) {
      const { rule, counting, key } = locate(target);
      await resetUsage(engine, counting, key);
      if (rule.byEmbedded && counting === rule.byKey) await resetUsage(engine, rule.byEmbedded, key);
      const devices = await deviceKeys(engine, rule, target.at(-1)!);
      await Promise.all(devices.map(([, deviceKey]) => resetUsage(engine, rule.byDevice!, deviceKey)));
    },
    async setQuota(...target) {
      const at = target.length > 2 && typeof target[1] === 'string' ? 2 : 1;
      const { counting, key } = locate(target.slice(0, at));
      await setQuota(engine, counting, key, target[at] as PerLimit<number>, target[at + 1] as QuotaOptions);
    },
    async clearQuota(...target) {
      const { counting, key } = locate(target);
      await clearQuota(engine, counting, key);
    },
    async setPlan(...target) {
      const at = typeof target[2] === 'string' ? 2 : 1;
      await assignPlan(
        engine,
        holderOf(target.slice(0, at)),
        target[at] as string,
        target[at + 1] as StoredPlanOptions,
      );
    },
    clearPlan: async (...target) => unassignPlan(engine, holderOf(target)),
  };
}
