import type { Engine } from '../core/store.ts';
import type { KeyName, PolicyRuleOptions } from './options.ts';
import { PolicyRule } from './rule.ts';

/** A rule as JSON: its options without the functions. */
export interface RuleDescription extends Omit<PolicyRuleOptions<never>, 'key'> {
  name: string;
  /** The key's parts, with `'function'` for a function. */
  key: string[];
  ipv6Prefix: number;
  /** The other fields that were functions, and so are left out. */
  functions: string[];
}

export function describeRule<Req>({ name, options, key, ipv6Prefix }: PolicyRule<Req>): RuleDescription {
  const functions = Object.entries(options).flatMap(([field, value]) =>
    field !== 'key' && typeof value === 'function' ? [field] : [],
  );
  return JSON.parse(JSON.stringify({ ...options, name, key: key.parts, ipv6Prefix, functions })) as RuleDescription;
}

/** A rule on the same counters as the one described, good for `locate` and the operator's methods. */
export function ruleFromDescription(engine: Engine, description: RuleDescription): PolicyRule {
  const { key, ipv6Prefix, functions: _, ...options } = description;
  const parts = key.map((part) => (part === 'function' ? (): undefined => undefined : (part as KeyName)));
  return new PolicyRule(engine, { ...options, key: parts }, 0, ipv6Prefix);
}
