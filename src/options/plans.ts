import { inField, invalidOption, show, WeirgateError } from '../common/errors.ts';
import { checkOptions, expected, isRecord, MAX_COUNT, readInteger, readText } from '../common/values.ts';
import { warn } from '../common/warning.ts';
import { type LimitDefinition, SOLE_LIMIT } from './limit.ts';
import * as s from './schema.ts';
import { checkNames } from './take.ts';

/** What a plan gives under one limit: a count for the limit's own window, and for a token bucket also a burst. */
export type PlanLimitOptions = number | 'unlimited' | { count?: number; burst?: number };

/** Counts by limit name, or the count alone if there is one limit. */
export type PlanOptions<Name extends string = string> = PlanLimitOptions | { readonly [N in Name]?: PlanLimitOptions };

export interface PlanLimit {
  /** Infinity if it is unlimited. */
  readonly count?: number;
  readonly burst?: number;
}

export interface Plan {
  readonly name: string;
  /** By limit name. A limit that is left out stays as it is. */
  readonly limits: Readonly<Record<string, PlanLimit>>;
}

/** The rule's own limits, under the name by which a key can be given them. */
export const DEFAULT_PLAN: Plan = { name: 'default', limits: {} };

const MAX_PLANS = 1000;
const MAX_NAME_LENGTH = 100;

function readCount(written: unknown): number {
  if (written === 'unlimited') return Infinity;
  const count = s.unquoted(written);
  if (typeof count === 'number') return readInteger(count, 0, MAX_COUNT);
  throw expected(`a count for the limit's own window, such as 600, or 'unlimited'`, written);
}

function readPlanLimit(written: unknown, { algorithm }: LimitDefinition): PlanLimit {
  if (!isRecord(written)) return { count: readCount(written) };
  checkOptions(written, ['count', 'burst']);
  const { count, burst } = written;
  if (burst !== undefined && algorithm !== 'token-bucket')
    throw invalidOption(`only a limit with algorithm: 'token-bucket' has a burst`, 'burst');
  return {
    count: count === undefined ? undefined : inField('count', () => readCount(count)),
    burst: burst === undefined ? undefined : inField('burst', () => readInteger(s.unquoted(burst), 1, MAX_COUNT)),
  };
}

function readPlanLimits(written: unknown, limits: readonly LimitDefinition[]): Plan['limits'] {
  const [first] = limits;
  if (isRecord(written) && (limits.length > 1 || first.name !== SOLE_LIMIT || SOLE_LIMIT in written)) {
    checkNames(written, limits, 'INVALID_OPTION');
    const named = limits.filter(({ name }) => Object.hasOwn(written, name) && written[name] !== undefined);
    return Object.fromEntries(
      named.map((limit) => [limit.name, inField(limit.name, () => readPlanLimit(written[limit.name], limit))]),
    );
  }
  if (limits.length > 1 && written !== 'unlimited')
    throw expected(`counts by limit name, such as { ${first.name}: 600 }, or 'unlimited'`, written);
  return Object.fromEntries(limits.map((limit) => [limit.name, readPlanLimit(written, limit)]));
}

function readPlan(name: string, written: unknown, limits: readonly LimitDefinition[]): Plan {
  if (name === DEFAULT_PLAN.name) throw invalidOption(`the rule's own limits are the default plan. Change those.`);
  return { name: readText(name, MAX_NAME_LENGTH), limits: readPlanLimits(written, limits) };
}

/** Throws the first mistake. */
export function readPlans(written: s.Written | undefined, limits: readonly LimitDefinition[]): Plan[] {
  return Object.entries(written ?? {}).map(([name, plan]) =>
    inField('plans', () => inField(name, () => readPlan(name, plan, limits))),
  );
}

/** The first mistake of each plan. */
export function* planMistakes(
  written: s.Written | undefined,
  limits: readonly LimitDefinition[],
): Generator<WeirgateError> {
  for (const [name, plan] of Object.entries((limits.length > 0 && written) || {})) {
    try {
      readPlans({ [name]: plan }, limits);
    } catch (error) {
      if (!(error instanceof WeirgateError)) throw error;
      yield error;
    }
  }
}

const COUNT = { type: ['integer', 'string'], pattern: '^(\\d+|unlimited)$', minimum: 0 };
const BUCKET = { type: 'object', properties: { count: COUNT, burst: COUNT }, additionalProperties: false };
const BY_LIMIT = { type: 'object', additionalProperties: { anyOf: [COUNT, BUCKET] } };

/** What may stand in a plan depends on the limits, so `readPlans` reads that. */
export const plansSchema = s.parsed(
  (plans) => {
    const size = isRecord(plans) ? Object.keys(plans).length : 0;
    if (size > 0 && size <= MAX_PLANS) return plans as s.Written;
    throw expected(`1 to ${MAX_PLANS} plans by name, such as { pro: 600, internal: 'unlimited' }`, plans);
  },
  { type: 'object', additionalProperties: { anyOf: [COUNT, BY_LIMIT] } },
);

export function planNamed(plans: readonly Plan[], name: unknown): Plan | undefined {
  for (let index = 0; index < plans.length; index++) if (plans[index].name === name) return plans[index];
  return name === DEFAULT_PLAN.name && plans.length > 0 ? DEFAULT_PLAN : undefined;
}

/** The rules that have had their one warning, by their plans. */
const warned = new WeakSet<readonly Plan[]>();

/** The plan that a call names. An unknown one must not fail the request, so it stands for the default plan. */
export function requestedPlan(rule: { name: string; plans: readonly Plan[] }, name: unknown): Plan | undefined {
  if (name === undefined || name === null || name === '') return undefined;
  if (typeof name !== 'string') {
    throw new WeirgateError('INVALID_PLAN', `expected the name of a plan; got ${show(name)}`, ['plan']);
  }
  const plan = planNamed(rule.plans, name);
  if (plan || name === DEFAULT_PLAN.name || warned.has(rule.plans)) return plan;
  warned.add(rule.plans);
  const message = `${show(rule.name)} has no plan ${show(name)}, so its default plan applies. Further unknown plans are not reported.`;
  warn('WEIRGATE_UNKNOWN_PLAN', message);
  return undefined;
}
