// Finds what an operator's text stands for: counters under rules, and entries of the lists.
import { formatRange, looksLikeRange, parseRange, readRange } from '../common/address.ts';
import { inField, show, WeirgateError } from '../common/errors.ts';
import { digest, isDigest, readKey } from '../common/keys.ts';
import { listNames, readChoice } from '../common/values.ts';
import { readSubject, type Subject } from '../engine/lists/list-editor.ts';
import type { Rule } from '../engine/rule.ts';
import { DEFAULT_IPV6_PREFIX } from '../options/policy.ts';
import { addressKey, clientNamed } from '../policy/client.ts';
import { subjectsFor } from '../policy/controls.ts';
import type { Kind, Target } from './api.ts';
import type { KnownRule } from './fleet.ts';

export const TARGET_FIELDS = ['subject', 'kind', 'rule'];

export interface NamedClient {
  readonly text: string;
  readonly kind: Kind;
  /** The rule that was named, or else all. */
  readonly rules: readonly KnownRule[];
  /** The text reads as an address, but nothing rules out that a client sent it as its key. */
  readonly mayBeKey: boolean;
  readonly isRuleNamed: boolean;
}

/** A client's counters under one rule. */
export interface Location {
  readonly known: KnownRule;
  readonly counting: Rule;
  readonly key: string;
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
  const found =
    kind === undefined ? readSubject(text).kind : inField('kind', () => readChoice<Kind>(kind, ['key', 'address']));
  if (kind === undefined && found === 'key' && clientNamed(text, DEFAULT_IPV6_PREFIX)) {
    const fix = `Leave out the port and any brackets. If it is a key, pass --key or kind: 'key'.`;
    throw new WeirgateError('INVALID_ADDRESS', `${show(text)} is not a plain address. ${fix}`);
  }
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
export function locate({ text, kind, rules, isRuleNamed }: NamedClient): Location[] {
  return rules.flatMap((known) => {
    const { rule } = known;
    const counting = kind === 'key' || rule.key.kind === 'address' ? rule.byKey : rule.byAddress;
    const key = kind === 'key' ? keyUnder(known, text, isRuleNamed) : addressKey(text, rule.ipv6Prefix);
    return counting && key !== undefined ? [{ known, counting, key }] : [];
  });
}

/** Returns a function that gives the list entries for a subject. A key is hidden unless the rules show it is no secret. */
export function subjectReader(
  list: 'ban' | 'allow',
  known: readonly KnownRule[],
): (text: string, kind: Kind) => Subject[] {
  const rules = [...new Map(known.map(({ rule }) => [`${rule.key.isSecret}${rule.key.name}`, rule])).values()];
  // A ban holds an IPv6 client's whole prefix, within which it can change its address at will.
  const prefix = list === 'ban' ? (rules[0]?.ipv6Prefix ?? DEFAULT_IPV6_PREFIX) : undefined;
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
