import { hash } from 'node:crypto';
import { show, WeirgateError } from '../core/errors.ts';
import { checkOptions, isRecord } from '../core/options.ts';
import { SOLE_LIMIT } from '../core/rule.ts';
import type { Engine } from '../core/store.ts';
import type { PolicyOptions, PolicyRuleOptions } from './options.ts';
import { POLICY_RULE_FIELDS, PolicyRule } from './rule.ts';
import { httpTranslations } from './translations.ts';

/** The same in every process that runs the same definition. `place` tells apart routes with the same one. */
export function derivedName(definition: object, place = SOLE_LIMIT): string {
  const text = JSON.stringify([place, definition], (_, value: unknown) => {
    if (typeof value === 'function') return 'function';
    return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  });
  return `${place.slice(0, 80)}-${hash('sha256', text).slice(0, 8)}`;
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

/** Reads a policy's `rules`, or its inline rule. A `place`, such as a route, goes into the names that are made up. */
export function readRules<Req>(
  engine: Engine,
  options: PolicyOptions<Req>,
  ipv6Prefix: number,
  place?: string,
): PolicyRule<Req>[] {
  const { rules, onStoreError, store } = options;
  const inlineFields = POLICY_RULE_FIELDS.filter((field) => options[field as keyof typeof options] !== undefined);
  if (rules === undefined) {
    if (inlineFields.length === 0 && options.deny !== undefined) return [];
    const rule = Object.fromEntries(inlineFields.map((field) => [field, options[field as keyof typeof options]]));
    const name = options.name ?? (store || place ? derivedName(rule, place) : SOLE_LIMIT);
    return [new PolicyRule<Req>(engine, { ...rule, name }, 0, ipv6Prefix)];
  }

  const stray = inlineFields.find((field) => field !== 'onStoreError');
  if (stray) throw new WeirgateError('INVALID_OPTION', 'this belongs to one rule. Move it into rules.', [stray]);
  if (!Array.isArray(rules)) {
    const problem = `expected a list such as [{ name: 'api', limit: '100/1m' }]; got ${show(rules)}`;
    throw new WeirgateError('INVALID_OPTION', problem, ['rules']);
  }
  const names = new Set<string>();
  return rules.map((rule: PolicyRuleOptions<Req>, index) =>
    inRule(index, rule, () => {
      checkOptions(rule, POLICY_RULE_FIELDS, httpTranslations(rule));
      if (rule.name === undefined && store) {
        const problem = `a rule on a store needs a name, such as name: 'api'. It is what makes processes share counters.`;
        throw new WeirgateError('NAME_REQUIRED', problem, ['name']);
      }
      const name = rule.name ?? `rule-${index + 1}`;
      if (names.has(name)) throw new WeirgateError('NAME_CONFLICT', 'an earlier rule has the same name', ['name']);
      names.add(name);
      return new PolicyRule(
        engine,
        { ...rule, name, onStoreError: rule.onStoreError ?? onStoreError },
        index,
        ipv6Prefix,
      );
    }),
  );
}
