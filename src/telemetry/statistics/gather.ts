import type { Priority } from '../../common/priorities.ts';
import type { AdmissionControl } from '../../overload/admission-control.ts';
import type { Client } from '../../policy/client.ts';
import { type PolicyDecision, resultOf } from '../../policy/decision.ts';
import { describeRule } from '../../policy/description.ts';
import type { Policy } from '../../policy/policy.ts';
import { clientUnder, forEachRefusal, namesByAddress } from '../refusal.ts';
import { clientGroup, type Counts, NO_RULE, outcomeOf, shedAt } from './pages.ts';
import { type Reporter, reporterOf } from './reporter.ts';
import { enforcingUnreported } from './unreported.ts';

const withdrawals = new WeakMap<Policy, () => void>();

/**
 * Counts the policy's decisions and reports them, with its rules, until the store closes. Returns a function that
 * withdraws the rules, for when the policy is replaced. A second call changes nothing. With telemetry off, nothing is counted.
 */
export function gatherStatistics(policy: Policy): () => void {
  const reporter = reporterOf(policy.engine);
  if (!reporter) enforcingUnreported.add(policy.engine);
  if (!withdrawals.has(policy)) withdrawals.set(policy, reporter ? follow(policy, reporter) : () => {});
  return withdrawals.get(policy)!;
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

/** All that statistics add to an admission is a few increments, and now and then a sample. */
function follow(policy: Policy, reporter: Reporter): () => void {
  const { enforced, shadowed } = reporter.clients;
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

  function countAdmission({ applied }: PolicyDecision, client: Client | undefined): void {
    requests.allowed++;
    for (let index = 0; index < applied.length; index++) {
      const each = applied[index];
      const { rule, shadow } = each;
      byRule[rule.index].allowed++;
      let hitters = rule.isShadow ? shadowed.admitted : enforced.admitted;
      if (shadow?.allowed === false) {
        byRule[rule.index].shadow++;
        requests.shadow++;
        hitters = shadowed.refused;
      }
      if (hitters.isDue()) hitters.sample(clientGroup(rule.name, namesByAddress(each)), clientUnder(each, client));
    }
  }

  function countRefusal(decision: PolicyDecision, client: Client | undefined): void {
    const { reason, applied, keyless } = decision;
    const outcome = outcomeOf(reason);
    requests[outcome]++;
    if (keyless) byRule[keyless.index].refused++;
    for (const each of applied) if (resultOf(each, reason) !== 'uncharged') byRule[each.rule.index][outcome]++;
    forEachRefusal(decision, client, reporter.countRefusal);
  }

  includeNewRules();
  if (policy.admissionControl) included.push(followLoad(policy, policy.admissionControl, reporter));
  policy.ruleObservers.push(includeNewRules);
  policy.requestObservers.push((decision, client) =>
    decision.reason === undefined ? countAdmission(decision, client) : countRefusal(decision, client),
  );
  return () => included.forEach((withdraw) => withdraw());
}
