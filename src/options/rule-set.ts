import { hash } from 'node:crypto';
import * as s from './schema.ts';
import { invalidOption, WeirgateError } from '../common/errors.ts';
import { isRecord } from '../common/values.ts';
import { policyHints } from './hints.ts';
import { SOLE_LIMIT } from './limit.ts';
import {
  definePolicyRule,
  policyRuleChecks,
  type PolicyRuleDefinition,
  policyRuleEntries,
  type PolicyRuleFields,
} from './policy-rule.ts';
import { checkHasLimits, limitsIn, nameRequired } from './rule.ts';

/** Where a set of rules is written. */
export interface RuleSite {
  readonly mayBeEmpty?: boolean;
  /** Whether other policies or processes may use the same store. */
  readonly isShared: boolean;
  /** The name of an inline rule that has none. */
  readonly inlineName?: string;
  /** A route or the like, which goes into the names that are made up for a list of rules. */
  readonly place?: string;
  readonly hints?: Record<string, string>;
  readonly ruleChecks?: readonly s.CrossCheck<PolicyRuleFields>[];
}

/** Beside `rules`, these apply to them all. */
const SHARED_FIELDS = ['onStoreError', 'except', 'networkPrefix'];

/** `except`, `mode` and `body` are those that stand beside the rules, or in the inline one. */
export interface RuleSetDefinition extends Pick<PolicyRuleFields, 'except' | 'mode' | 'body'> {
  rules: PolicyRuleDefinition[];
}

type RuleSet = PolicyRuleFields & { written: s.Written; rules?: (PolicyRuleFields & { written: s.Written })[] };

/**
 * The same in every process that runs the same definition. It names stored counters, so it never changes.
 * Plans are left out, so that editing them keeps the usage.
 */
function derivedName({ plans: _plans, plan: _plan, ...definition }: s.Written): string {
  const text = JSON.stringify(definition, (_, value: unknown) => {
    if (typeof value === 'function') return value.toString();
    return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  });
  return `${SOLE_LIMIT}-${hash('sha256', text).slice(0, 8)}`;
}

/** The fields of a rule that are written inline. `body` is the policy's, and has no part in the rule's name. */
function inlineRule(written: s.Written): s.Written {
  const given = Object.keys(policyRuleEntries).filter((field) => field !== 'body' && written[field] !== undefined);
  return Object.fromEntries(given.map((field) => [field, written[field]]));
}

function listedName({ name }: s.Written, index: number, { place = 'rule' }: RuleSite): unknown {
  return name ?? `${place}-${index + 1}`;
}

function* checkArrangement(written: s.Written, site: RuleSite): Generator<WeirgateError> {
  const shared = written.overload && !written.rules ? [...SHARED_FIELDS, 'mode'] : SHARED_FIELDS;
  const inline = Object.keys(inlineRule(written)).filter((field) => !shared.includes(field));
  if (written.rules === undefined && (inline.length > 0 || !site.mayBeEmpty)) return checkHasLimits(undefined, written);
  for (const field of inline) yield invalidOption('this belongs to one rule. Move it into rules.', field);
  const names = new Set<unknown>();
  for (const [index, rule] of Array.isArray(written.rules) ? written.rules.entries() : []) {
    if (!isRecord(rule)) continue;
    const [name, path] = [listedName(rule, index, site), ['rules', index, 'name']];
    if (name !== rule.name && site.isShared && site.place === undefined) yield nameRequired('rule', ...path);
    else if (names.has(name)) yield new WeirgateError('NAME_CONFLICT', 'an earlier rule has the same name', path);
    names.add(name);
  }
}

function defineRules(set: RuleSet, site: RuleSite): PolicyRuleDefinition[] {
  if (set.rules) {
    return set.rules.map((rule, index) => {
      const onStoreError = rule.onStoreError ?? set.onStoreError;
      const networkPrefix = rule.networkPrefix ?? set.networkPrefix;
      const except = [...(set.except ?? []), ...(rule.except ?? [])];
      return definePolicyRule(
        { ...rule, except, networkPrefix, body: rule.body ?? set.body },
        { ...rule.written, name: listedName(rule.written, index, site), onStoreError, networkPrefix },
      );
    });
  }
  if (limitsIn(set).length === 0) return [];
  const rule = inlineRule(set.written);
  const name = set.name ?? site.inlineName ?? (site.isShared ? derivedName(rule) : SOLE_LIMIT);
  return [definePolicyRule(set, { ...rule, name })];
}

/** An object with `entries` and either `rules` or the fields of one rule, written inline. */
export function withRules<E extends s.Entries>(
  entries: E,
  site: RuleSite,
  ...crossChecks: s.CrossCheck<NoInfer<s.Fields<E>>>[]
): s.Schema<s.Fields<E> & RuleSetDefinition> {
  const ruleChecks = [...policyRuleChecks, ...(site.ruleChecks ?? [])];
  const rule = s.objectOf(policyRuleEntries, policyHints, [[], checkHasLimits], ...ruleChecks);
  const rules = s.option(
    'Every rule that matches applies.',
    s.listOf(rule, `such as [{ name: 'api', limit: '100/1m' }]`),
  );
  const hints = (written: s.Written): Record<string, string> => ({ ...policyHints(written), ...site.hints });
  const arrangement: s.CrossCheck<unknown> = [[], (_, written) => checkArrangement(written, site)];
  const checks = [arrangement, ...ruleChecks, ...crossChecks] as s.CrossCheck<unknown>[];
  const whole = s.objectOf<s.Entries>({ ...entries, rules, ...policyRuleEntries }, hints, ...checks);
  return s.converted(whole, (fields) => ({
    ...(fields as s.Fields<E> & RuleSet),
    rules: defineRules(fields as RuleSet, site),
  }));
}
