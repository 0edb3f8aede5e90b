import { hash } from 'node:crypto';
import { show, WeirgateError } from '../core/errors.ts';
import { checkOptions, isRecord } from '../core/options.ts';
import { SOLE_LIMIT } from '../core/rule.ts';
import type { Engine } from '../core/store.ts';
import type { PolicyRuleOptions, RulesOptions } from './options.ts';
import { POLICY_RULE_FIELDS, PolicyRule } from './rule.ts';
import { httpTranslations } from './translations.ts';

/** The same in every process that runs the same definition. */
function derivedName(definition: object): string {
  const text = JSON.stringify(definition, (_, value: unknown) => {
    if (typeof value === 'function') return value.toString();
    return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  });
  return `${SOLE_LIMIT}-${hash('sha256', text).slice(0, 8)}`;
}

/** Runs `read`, and adds the rule's place and name to any `WeirgateError` that it throws. */
function inRule<T>(index: number, rule: unknown, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof WeirgateError)) throw error;
    const name = isRecord(rule) && typeof rule.name === 'string' ? ` (in rule ${show(rule.name)})` : '';
    throw new WeirgateError(error.code, error.problem + name, ['rules', index, ...error.path]);
  }
}

/** Where a set of rules stands. */
export interface Site<Req> {
  readonly engine: Engine;
  readonly ipv6Prefix: number;
  /** Whether other policies or processes may use the same store. */
  readonly isShared: boolean;
  /** A route, or the like, which goes into the names that are made up. */
  readonly place?: string;
  /** The policy's rules, one for each name, at its `index`. New ones are added. */
  readonly known: PolicyRule<Req>[];
}

export function hasRules<Req>(options: RulesOptions<Req>): boolean {
  return options.rules !== undefined || inlineFields(options).some((field) => field !== 'onStoreError');
}

function inlineFields<Req>(options: RulesOptions<Req>): (keyof RulesOptions<Req>)[] {
  return (POLICY_RULE_FIELDS as (keyof RulesOptions<Req>)[]).filter((field) => options[field] !== undefined);
}

function build<Req>(options: PolicyRuleOptions<Req>, { engine, ipv6Prefix, known }: Site<Req>): PolicyRule<Req> {
  const index = known.find(({ name }) => name === options.name)?.index ?? known.length;
  const rule = new PolicyRule(engine, options, index, ipv6Prefix);
  known[index] ??= rule;
  return rule;
}

/** Reads `rules`, or the inline rule. Beside `rules`, `onStoreError` is the default of them all. */
export function readRules<Req>(options: RulesOptions<Req>, site: Site<Req>): PolicyRule<Req>[] {
  const { rules, onStoreError } = options;
  const { isShared, place } = site;
  if (rules === undefined) {
    const rule = Object.fromEntries(inlineFields(options).map((field) => [field, options[field]]));
    const name = options.name ?? place ?? (isShared ? derivedName(rule) : SOLE_LIMIT);
    return [build({ ...rule, name }, site)];
  }

  const stray = inlineFields(options).find((field) => field !== 'onStoreError');
  if (stray) throw new WeirgateError('INVALID_OPTION', 'this belongs to one rule. Move it into rules.', [stray]);
  if (!Array.isArray(rules)) {
    const problem = `expected a list such as [{ name: 'api', limit: '100/1m' }]; got ${show(rules)}`;
    throw new WeirgateError('INVALID_OPTION', problem, ['rules']);
  }
  const names = new Set<string>();
  return rules.map((rule: PolicyRuleOptions<Req>, index) =>
    inRule(index, rule, () => {
      checkOptions(rule, POLICY_RULE_FIELDS, httpTranslations(rule));
      if (rule.name === undefined && isShared && place === undefined) {
        const problem = `a rule on a store needs a name, such as name: 'api'. It is what makes processes share counters.`;
        throw new WeirgateError('NAME_REQUIRED', problem, ['name']);
      }
      const name = rule.name ?? `${place ?? 'rule'}-${index + 1}`;
      if (names.has(name)) throw new WeirgateError('NAME_CONFLICT', 'an earlier rule has the same name', ['name']);
      names.add(name);
      return build({ ...rule, name, onStoreError: rule.onStoreError ?? onStoreError }, site);
    }),
  );
}
