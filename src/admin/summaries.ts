import { formatDuration } from '../options/duration.ts';
import type { Ban, Limit, Rule } from '../engine/rule.ts';
import { isLimiter } from '../policy/description.ts';
import type { PolicyRule } from '../policy/rule.ts';
import type { RuleSummary } from './api.ts';
import type { KnownRule } from './fleet.ts';

/** Whether a request can bring a plan of its own. */
export function readsPlan({ rule, description }: KnownRule): boolean {
  return rule.definition.plan !== undefined || description.functions.includes('plan');
}

export function planNames({ rule: { byKey } }: KnownRule): { plans?: string[] } {
  return byKey.plans.length > 0 ? { plans: byKey.plans.map(({ name }) => name) } : {};
}

/** Such as `ip`, `ip|query:id` or `limiter`. */
export function countsBy(rule: PolicyRule, counting: Rule = rule.byKey): string {
  return isLimiter(rule) ? 'limiter' : counting === rule.byKey ? rule.key.parts.join('|') : 'ip';
}

/** Such as `100/1m` or `10/1s token-bucket, burst 50`. */
export function rateOf({ algorithm, count, windowMs, burst, calendar }: Limit, known: KnownRule): string {
  const isComputed =
    readsPlan(known) ||
    known.description.functions.some((field) => field === 'quota' || (field === 'anchor' && calendar));
  const { distinct, written } = known.rule.definition;
  const counted = !isLimiter(known.rule) && distinct?.map(({ name }) => name).join('|');
  const statuses = ([written.countStatuses ?? []].flat() as (string | number)[]).join(',');
  const rate =
    algorithm === 'concurrency' ? `${count} at once` : `${count}/${calendar?.unit ?? formatDuration(windowMs)}`;
  return [
    rate,
    ['sliding-window', 'concurrency', 'calendar'].includes(algorithm) ? '' : ` ${algorithm}`,
    counted ? ` ${counted}` : '',
    statuses ? ` if ${statuses}` : '',
    burst === undefined ? '' : ` (burst ${burst})`,
    isComputed ? ' (by request)' : '',
  ].join('');
}

function banText({ forMs, after, withinMs, network }: Ban): string {
  const own = `${formatDuration(forMs)} after ${after} ${after > 1 ? 'refusals' : 'refusal'} in ${formatDuration(withinMs)}`;
  return network ? `${own}; the network after ${network.rule.ban!.after}` : own;
}

export function summarise(known: KnownRule): RuleSummary {
  const { rule, description, instances } = known;
  const { methods = [], host = [], path = [] } = description.match ?? {};
  const match = [methods, host, path].map((values) => [values].flat().join(',')).filter(Boolean);
  const { ban, limits } = rule.byKey;
  return {
    name: rule.name,
    mode: rule.isShadow ? 'shadow' : 'enforce',
    match: isLimiter(rule) ? 'calls in code' : match.join(' ') || 'every request',
    key: countsBy(rule),
    limits: Object.fromEntries(limits.map((limit) => [limit.name, rateOf(limit, known)])),
    ...planNames(known),
    ban: ban && banText(ban),
    instances,
  };
}
