import type { Engine } from '../../core/store.ts';
import { describeRule } from '../description.ts';
import type { Policy } from '../policy.ts';
import { Reporter } from './reporter.ts';
import { Tally } from './tally.ts';

/** All policies on a store object report as one instance. */
const reporters = new WeakMap<Engine, Reporter>();
const withdrawals = new WeakMap<object, () => void>();

/**
 * Counts the policy's decisions and reports them, with its rules, until the store closes. Returns a function that
 * withdraws the rules, for when the policy is replaced. A second call changes nothing.
 */
export function gatherStatistics<Req>(policy: Policy<Req>): () => void {
  if (!withdrawals.has(policy)) {
    const reporter = reporters.get(policy.engine) ?? new Reporter(policy.engine);
    reporters.set(policy.engine, reporter);
    withdrawals.set(policy, follow(policy, reporter));
  }
  return withdrawals.get(policy)!;
}

function follow<Req>(policy: Policy<Req>, reporter: Reporter): () => void {
  const tally = new Tally(reporter);
  const included: (() => void)[] = [];
  // A route may add rules to a policy at any time.
  function includeNewRules(): void {
    const added = policy.rules.slice(tally.byRule.length);
    for (const { name } of added) tally.byRule.push(reporter.countsOf(name));
    if (added.length > 0) included.push(reporter.ruleSet.include(added.map(describeRule)));
  }
  includeNewRules();
  policy.ruleObservers.push(includeNewRules);
  policy.requestObservers.push((reason) => tally.countRequest(reason));
  policy.observers.push((rule, key, result, checks) => tally.countRule(rule, key, result, checks));
  return () => included.forEach((withdraw) => withdraw());
}
