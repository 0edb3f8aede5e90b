import type { Engine } from '../../core/store.ts';
import { describeRule } from '../description.ts';
import type { Policy } from '../policy.ts';
import { type Counts, NO_RULE } from './pages.ts';
import { Reporter } from './reporter.ts';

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

/** A route may add rules to a policy at any time. */
function follow<Req>(policy: Policy<Req>, reporter: Reporter): () => void {
  const byRule: Counts[] = [];
  const included: (() => void)[] = [];
  function includeNewRules(): void {
    const added = policy.rules.slice(byRule.length);
    for (const { name } of added) byRule.push(reporter.countsOf(name));
    if (added.length > 0) included.push(reporter.ruleSet.include(added.map(describeRule)));
  }
  includeNewRules();
  policy.ruleObservers.push(includeNewRules);
  observe(policy, reporter, byRule);
  return () => included.forEach((withdraw) => withdraw());
}

/** This is all that statistics add to a decision: a few increments, and now and then a sample. */
function observe<Req>(policy: Policy<Req>, reporter: Reporter, byRule: readonly Counts[]): void {
  const { admitted, refused } = reporter.clients;
  const requests = reporter.countsOf(NO_RULE);

  policy.requestObservers.push((reason) => {
    if (reason === undefined) requests.allowed++;
    else if (reason === 'banned' || reason === 'denied') requests.banned++;
    else requests.refused++;
  });

  policy.observers.push((rule, key, result, checks) => {
    let clients = refused;
    if (rule) {
      const counts = byRule[rule.index];
      if (result === 'allowed') {
        counts.allowed++;
        clients = admitted;
      } else if (result === 'shadow-refused') {
        counts.allowed++;
        counts.shadow++;
        requests.shadow++;
      } else if (rule.isShadow || result === 'uncharged') {
        return;
      } else if (result === 'banned' || result === 'denied') {
        counts.banned++;
      } else {
        counts.refused++;
      }
      if (checks.length === 0 || rule.core.identity === 'global') return;
    }
    if (clients.isDue()) clients.sample(rule ? checks[0].limit.rule.name : NO_RULE, key);
  });
}
