import type { Priority } from '../../common/priorities.ts';
import type { Engine } from '../../engine/engine.ts';
import type { AdmissionControl } from '../../overload/admission-control.ts';
import type { RuleResult } from '../../policy/decision.ts';
import { describeRule } from '../../policy/description.ts';
import type { Policy } from '../../policy/policy.ts';
import type { PolicyRule, RuleKey } from '../../policy/rule.ts';
import type { HeavyHitters } from './heavy-hitters.ts';
import { type Counts, NO_RULE, shedAt } from './pages.ts';
import { Reporter } from './reporter.ts';

/** All policies on a store object report as one instance. */
const reporters = new WeakMap<Engine, Reporter>();
const withdrawals = new WeakMap<Policy, () => void>();

export function reporterOf(engine: Engine): Reporter {
  if (!reporters.has(engine)) reporters.set(engine, new Reporter(engine));
  return reporters.get(engine)!;
}

/**
 * Counts the policy's decisions and reports them, with its rules, until the store closes. Returns a function that
 * withdraws the rules, for when the policy is replaced. A second call changes nothing.
 */
export function gatherStatistics(policy: Policy): () => void {
  if (!withdrawals.has(policy)) withdrawals.set(policy, follow(policy, reporterOf(policy.engine)));
  return withdrawals.get(policy)!;
}

function sample(clients: HeavyHitters, ruleKey: RuleKey | undefined): void {
  const check = ruleKey?.checks[0];
  if (check && check.rule.keyKind !== 'global') clients.sample(check.rule.name, check.key);
}

function followLoad(policy: Policy, control: AdmissionControl, reporter: Reporter): () => void {
  const count = (priority: Priority): number =>
    reporter.countsOf(shedAt(priority))[control.settings.isShadow ? 'shadow' : 'refused']++;
  control.shedObservers.add(count);
  reporter.admissionControls.set(policy, control);
  return () => {
    control.shedObservers.delete(count);
    reporter.admissionControls.delete(policy);
  };
}

/** All that statistics add to a decision is a few increments, and now and then a sample. */
function follow(policy: Policy, reporter: Reporter): () => void {
  const { admitted, refused } = reporter.clients;
  const requests = reporter.countsOf(NO_RULE);
  const byRule: Counts[] = [];
  const included = [
    reporter.ruleSet.includeProxies(policy.trustedProxies),
    reporter.ruleSet.includeAllowed(policy.allowedRanges),
  ];

  // A route may add rules to a policy at any time.
  function includeNewRules(): void {
    const added = policy.rules.slice(byRule.length);
    for (const { name } of added) byRule.push(reporter.countsOf(name));
    if (added.length > 0) included.push(reporter.ruleSet.include(added.map(describeRule)));
  }

  function countRefusal(rule: PolicyRule, result: RuleResult, ruleKey: RuleKey | undefined): void {
    const counts = byRule[rule.index];
    if (result === 'shadow-refused') {
      counts.allowed++;
      counts.shadow++;
      requests.shadow++;
    } else if (rule.isShadow || result === 'uncharged') {
      return;
    } else {
      counts[result === 'banned' || result === 'denied' ? 'banned' : 'refused']++;
    }
    if (refused.isDue()) sample(refused, ruleKey);
  }

  includeNewRules();
  if (policy.admissionControl) included.push(followLoad(policy, policy.admissionControl, reporter));
  policy.ruleObservers.push(includeNewRules);
  policy.requestObservers.push((reason) => {
    if (reason === undefined) requests.allowed++;
    else requests[reason === 'banned' || reason === 'denied' ? 'banned' : 'refused']++;
  });
  policy.observers.push((rule, key, result, ruleKey) => {
    if (!rule) {
      if (refused.isDue()) refused.sample(NO_RULE, key);
    } else if (result === 'allowed') {
      byRule[rule.index].allowed++;
      if (admitted.isDue()) sample(admitted, ruleKey);
    } else {
      countRefusal(rule, result, ruleKey);
    }
  });
  return () => included.forEach((withdraw) => withdraw());
}
