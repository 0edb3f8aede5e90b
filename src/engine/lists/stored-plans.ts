// Gives keys their plans. An entry holds only the plan's name, so editing a plan changes all its keys at once.
import { types } from 'node:util';
import { show, WeirgateError } from '../../common/errors.ts';
import { digest, spellingsOf } from '../../common/keys.ts';
import { checkOptions, listNames } from '../../common/values.ts';
import type { Anchor } from '../../options/anchor.ts';
import { DEFAULT_PLAN, planNamed } from '../../options/plans.ts';
import { checksFor } from '../check.ts';
import type { Rule } from '../rule.ts';
import { type ListAccess, readTerm, timesFrom } from './list-editor.ts';
import { type Entry, entryId } from './lists.ts';
import { storedPlan } from './overrides.ts';
import type { QuotaOptions } from './quotas.ts';

export interface StoredPlanOptions extends QuotaOptions {
  /** The key's billing date, for calendar limits. Default: that of the plan which this one replaces. */
  anchor?: Anchor;
}

/** One key under one rule. */
export interface PlanTarget {
  readonly rule: Rule;
  readonly key: string;
  /** Whether it is stored as a digest, because it may be a credential under another rule. */
  readonly isHidden?: boolean;
}

/** Whether a plan binds one rule, or every rule that names it and counts by the same source. */
export type PlanReach = 'rule' | 'source';

function entriesOf(engine: ListAccess, { key }: PlanTarget, scopes: readonly string[]): Entry[] {
  const subjects = spellingsOf(key);
  return scopes.flatMap((scope) =>
    subjects.flatMap((subject) => engine.lists.scoped('plan', scope)?.named(subject) ?? []),
  );
}

function unknownPlan(plan: unknown, targets: readonly PlanTarget[]): WeirgateError {
  const names = targets.flatMap(({ rule }) => rule.plans.map(({ name }) => name));
  const fix =
    names.length > 0
      ? `The plans are ${listNames([...names, DEFAULT_PLAN.name])}.`
      : 'No rule that counts this key has plans.';
  return new WeirgateError('INVALID_PLAN', `there is no plan ${show(plan)}. ${fix}`);
}

/** Throws unless it is a date, and one of the rules has a use for it. */
function readAnchor(anchor: Anchor | undefined, targets: readonly PlanTarget[]): Entry['anchor'] {
  if (anchor === undefined) return undefined;
  const { rule, key } = targets.find((target) => target.rule.limits.some(({ calendar }) => calendar)) ?? targets[0];
  checksFor(rule, key, { anchor });
  return types.isDate(anchor) ? anchor.getTime() : anchor;
}

/** A plan that expires leaves a lasting one in place beneath it. Any other replaces both. */
export async function setPlan(
  engine: ListAccess,
  targets: readonly PlanTarget[],
  reach: PlanReach,
  plan: string,
  options: StoredPlanOptions = {},
): Promise<void> {
  checkOptions(options, ['for', 'anchor']);
  const naming = targets.filter(({ rule }) => planNamed(rule.plans, plan));
  if (naming.length === 0) throw unknownPlan(plan, targets);
  const [forMs, given] = [readTerm(options.for), readAnchor(options.anchor, naming)];
  await engine.listStore.sync();

  const { since, until, keepUntil } = timesFrom(engine.now(), forMs);
  const isTimed = forMs < Infinity;
  // A new billing date would start a new period, and so lose the usage.
  const anchorOf = ({ rule, key }: PlanTarget): Entry['anchor'] => storedPlan(engine.lists, rule, key, since)?.anchor;
  const formerAnchor = targets.map(anchorOf).find((anchor) => anchor !== undefined);
  const put = new Map<string, Entry>();
  for (const target of naming) {
    const { rule, key, isHidden } = target;
    const scope = (reach === 'rule' ? rule.ownPlanScopes : rule.sharedPlanScopes)[isTimed ? 0 : 1];
    const subject = isHidden ? digest(key) : key;
    const anchor = given ?? anchorOf(target) ?? formerAnchor;
    // Written out, as an object that is built by spreading is much slower for decisions to read.
    const entry: Entry = { list: 'plan', scope, kind: 'key', subject, since, until, keepUntil, plan, anchor };
    put.set(entryId(entry), entry);
  }
  const replaced = targets.flatMap((target) => {
    const { ownPlanScopes, sharedPlanScopes } = target.rule;
    const pairs = [
      ...(naming.includes(target) ? [ownPlanScopes] : []),
      ...(reach === 'rule' ? [] : [sharedPlanScopes]),
    ];
    return entriesOf(engine, target, isTimed ? pairs.map(([timed]) => timed) : pairs.flat());
  });
  await engine.listStore.edit(
    [...put.values()],
    [...new Set(replaced)].filter((entry) => !put.has(entryId(entry))),
  );
}

/** Resolves to whether a plan was in force. With a reach of `source`, plans for single rules go too. */
export async function clearPlan(
  engine: ListAccess,
  targets: readonly PlanTarget[],
  reach: PlanReach,
): Promise<boolean> {
  await engine.listStore.sync();
  const found = targets.flatMap((target) =>
    entriesOf(engine, target, reach === 'rule' ? target.rule.ownPlanScopes : target.rule.planScopes),
  );
  const now = engine.now();
  await engine.listStore.edit([], [...new Set(found)]);
  return found.some(({ until }) => until > now);
}
