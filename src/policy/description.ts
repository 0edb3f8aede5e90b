import { readRules } from '../options/policy.ts';
import { PolicyRule } from './rule.ts';

/** A rule as JSON: its options without the functions. */
export interface RuleDescription {
  name: string;
  /** The key's parts, with `'function'` for a function. */
  key: string[];
  /** The same for `distinct`. */
  distinct?: string[];
  match?: Partial<Record<'path' | 'methods' | 'host', string | string[]>>;
  ipv6Prefix: number;
  /** As they were written, so that a command can check a plan's name and show its counts. */
  plans?: Record<string, unknown>;
  /** The other fields that were functions, and so are left out. */
  functions: string[];
}

export function describeRule({ definition: { written, distinct }, key, ipv6Prefix }: PolicyRule): RuleDescription {
  const functions = Object.keys(written).filter(
    (field) => field !== 'key' && field !== 'distinct' && typeof written[field] === 'function',
  );
  const sources = { key: key.parts, distinct: distinct?.map(({ name }) => name) };
  return JSON.parse(JSON.stringify({ ...written, ...sources, ipv6Prefix, functions })) as RuleDescription;
}

/** A rule on the same counters as the one described, good for `locate` and the operator's methods. */
export function ruleFromDescription(description: RuleDescription): PolicyRule {
  const { key, distinct, ipv6Prefix, functions, ...options } = description;
  const partOf = (name: string): unknown => (name === 'function' ? (): undefined => undefined : name);
  const devices = functions.includes('knownDevices') && { knownDevices: partOf('function') };
  const written = { ...options, ...devices, key: key.map(partOf), distinct: distinct?.map(partOf) };
  return new PolicyRule(readRules(written, options.name)[0], 0, ipv6Prefix);
}
