// A rule's `plan` option: where a request's plan is read.
import { invalidOption, show, type WeirgateError } from '../common/errors.ts';
import { expected, isRecord } from '../common/values.ts';
import { type KeyPart, readKeyPart } from './key.ts';
import * as s from './schema.ts';

function readPlanSource(written: unknown): KeyPart {
  if (typeof written === 'function' || (typeof written === 'string' && /^(jwt|header):/.test(written)))
    return readKeyPart(written);
  throw expected(`a source that a client cannot choose: 'jwt:CLAIM', 'header:NAME' or a function`, written);
}

export const planSourceSchema = s.parsed(readPlanSource, {
  type: 'string',
  pattern: '^(jwt|header): ?\\S+$',
  examples: ['jwt:plan', 'header:X-Plan'],
});

export function checkHasPlans(_: unknown, { plan, plans }: s.Written): void {
  if (plan !== undefined && plans === undefined)
    throw invalidOption('the rule has no plans to choose from. Add some, such as plans: { pro: 600 }.', 'plan');
}

/** For options without trusted proxies: each of their rules that reads its plan from a header. */
export function* untrustedPlanHeaders(written: s.Written): Generator<WeirgateError> {
  const listed = Array.isArray(written.rules) ? (written.rules as unknown[]) : [];
  for (const [index, rule] of [written, ...listed].entries()) {
    if (!isRecord(rule) || typeof rule.plan !== 'string' || !rule.plan.startsWith('header:')) continue;
    const problem = `any client can send ${show(rule.plan)}, so it is read only from trusted proxies. Set trustedProxies too.`;
    yield invalidOption(problem, ...(index > 0 ? ['rules', index - 1] : []), 'plan');
  }
}

export const planHeaderCheck: s.CrossCheck<{ trustedProxies: unknown }> = [
  ['trustedProxies'],
  ({ trustedProxies }, written) => (trustedProxies ? undefined : untrustedPlanHeaders(written)),
];
