// Finds what an operator's text stands for: counters under rules, and entries of the lists.
import { formatRange, looksLikeRange, parseRange, readRange } from '../common/address.ts';
import { inField, show, WeirgateError } from '../common/errors.ts';
import { digest, isDigest, readKey } from '../common/keys.ts';
import { listNames, readChoice } from '../common/values.ts';
import { readSubject, type Subject } from '../engine/lists/list-editor.ts';
import type { Rule } from '../engine/rule.ts';
import { DEFAULT_IPV6_PREFIX } from '../options/policy.ts';
import { addressKey } from '../policy/client.ts';
import { subjectsFor } from '../policy/controls.ts';
import { isLimiter } from '../policy/description.ts';
import type { Kind, Target } from './api.ts';
import type { KnownRule } from './fleet.ts';
import { checkNotMistyped } from '../list-files/mistyped.ts';

export const TARGET_FIELDS = ['subject', 'kind', 'rule'];

export interface NamedClient {
  readonly text: string;
  readonly kind: Kind;
  /** The rule that was named, or else all. */
  readonly rules: readonly KnownRule[];
  /** The text reads as an address, but nothing rules out that a client sent it as its key. */
  readonly mayBeKey: boolean;
  readonly isRuleNamed: boolean;
  /** The text may be a credential, so it is neither shown nor stored in clear. */
  readonly isHidden?: boolean;
}

/** A client's counters under one rule. */
export interface Location {
  readonly known: KnownRule;
  readonly counting: Rule;
  readonly key: string;
  /** `key` holds in clear what may be a credential. */
  readonly isHidden: boolean;
}

export const policyRules = (rules: readonly KnownRule[]): KnownRule[] => rules.filter(({ rule }) => !isLimiter(rule));

export function limiterNames(rules: readonly KnownRule[]): string[] {
  return [...new Set(rules.filter(({ rule }) => isLimiter(rule)).map(({ rule }) => rule.name))];
}

/** A change reaches a limiter only if that is named, or if there is nothing else that it could be meant for. */
export function rulesToChange(rules: readonly KnownRule[], isRuleNamed: boolean): readonly KnownRule[] {
  const ofPolicies = policyRules(rules);
  return isRuleNamed || ofPolicies.length === 0 ? rules : ofPolicies;
}

/** Through the JSON API, a rule that counts by address can be given any key. */
export function kindOf({ keyKind }: Rule, key: string): Kind {
  const range = keyKind === 'address' ? parseRange(key) : undefined;
  // IPv6 is counted by prefix, but IPv4 never by range.
  return range && (typeof range.base === 'bigint' || range.bits === 32) ? 'address' : 'key';
}

export function rulesNamed(name: unknown, rules: readonly KnownRule[]): readonly KnownRule[] {
  const named = name === undefined ? rules : rules.filter(({ rule }) => rule.name === name);
  if (named.length > 0 || name === undefined) return named;
  const fix =
    rules.length > 0 ? `The rules are ${listNames(rules.map(({ rule }) => rule.name))}.` : 'No rule is known.';
  throw new WeirgateError('INVALID_OPTION', `there is no rule ${show(name)}. ${fix}`);
}

export function readClient({ subject, kind, rule }: Target, all: readonly KnownRule[]): NamedClient {
  const rules = rulesNamed(rule, all);
  // With a kind, the subject was copied from a listing and is exact.
  const text = typeof subject === 'string' && kind === undefined ? subject.trim() : subject;
  inField('subject', () => readKey(text));
  if (kind === undefined) checkNotMistyped(text);
  const found =
    kind === undefined ? readSubject(text).kind : inField('kind', () => readChoice<Kind>(kind, ['key', 'address']));
  return {
    text: found === 'address' ? formatRange(readRange(text)) : text,
    kind: found,
    rules,
    mayBeKey: kind === undefined && found === 'address',
    isRuleNamed: rule !== undefined,
  };
}

function keyUnder({ rule }: KnownRule, text: string, isRuleNamed: boolean): string | undefined {
  if (rule.key.kind === 'address') {
    const isAddress = parseRange(text) !== undefined && addressKey(text, rule.ipv6Prefix) !== undefined;
    return isAddress ? undefined : readKey(text);
  }
  if (rule.key.kind === 'global' && !isRuleNamed && text !== 'global') return undefined;
  try {
    return rule.key.fromText(text);
  } catch (error) {
    if (isRuleNamed || !(error instanceof WeirgateError)) throw error;
    return undefined;
  }
}

/** The client's counters under the rules that count by its kind of subject. */
export function locate({ text, kind, rules, isRuleNamed, isHidden = false }: NamedClient): Location[] {
  return rules.flatMap((known) => {
    const { rule } = known;
    // A limiter's key is any text, and so may be an address.
    const isKey = kind === 'key' || rule.key.name === 'network' || (isLimiter(rule) && !text.includes('/'));
    const counting = isKey || rule.key.kind === 'address' ? rule.byKey : rule.byAddress;
    const key = isKey ? keyUnder(known, text, isRuleNamed) : addressKey(text, rule.ipv6Prefix);
    if (!counting || key === undefined) return [];
    const isInClear = !rule.key.isSecret && rule.key.kind !== 'global' && rule.key.name !== 'network' && !isDigest(key);
    return [{ known, counting, key, isHidden: isHidden && isInClear }];
  });
}

/** A ban holds under every policy, so it takes the widest prefix within which any of them sees one IPv6 client. */
export function banPrefix(rules: readonly KnownRule[]): number {
  const prefixes = policyRules(rules).map(({ rule }) => rule.ipv6Prefix);
  return prefixes.length > 0 ? Math.min(...new Set(prefixes)) : DEFAULT_IPV6_PREFIX;
}

/** Returns a function that gives the policies' entries for a subject. A key is hidden unless the rules show it is no secret. */
export function subjectReader(
  list: 'ban' | 'allow',
  known: readonly KnownRule[],
): (text: string, kind: Kind) => Subject[] {
  const byFormat = new Map(
    policyRules(known).map(({ rule }) => [
      [rule.key.isSecret, rule.definition.fold, rule.key.name, rule.ipv6Prefix].join(),
      rule,
    ]),
  );
  const rules = [...byFormat.values()];
  const prefix = list === 'ban' ? banPrefix(known) : undefined;
  const hides = rules.length === 0 || rules.some(({ key }) => key.isSecret);
  return (text, kind) => {
    if (kind === 'address' || (rules.length > 0 && !isDigest(text) && isPlainKey(text)))
      return subjectsFor(text, rules, prefix);
    return [{ kind, subject: hides && !isDigest(text) ? digest(text) : readKey(text) }];
  };
}

function isPlainKey(text: string): boolean {
  return text === text.trim() && !parseRange(text) && !looksLikeRange(text);
}
