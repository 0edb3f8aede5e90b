import * as s from './schema.ts';
import { invalidOption, WeirgateError } from '../common/errors.ts';
import { isRecord } from '../common/values.ts';
import { type BanDefinition, type BanOptions, banSchema } from './ban.ts';
import { limiterHints } from './hints.ts';
import { type LimitDefinition, type LimitOptions, limitSchema, limitsSchema, SOLE_LIMIT } from './limit.ts';
import { type NetworkPrefix, networkPrefixSchema } from './network.ts';
import { type Plan, planMistakes, type PlanOptions, plansSchema, readPlans } from './plans.ts';

/** While the store is down: enforce the limits in this process, admit everything, or refuse everything. */
export type OnStoreError = 'local' | 'allow' | 'deny';

/** The options that a limiter and a policy's rule have in common. */
export interface RuleOptions {
  limit?: LimitOptions;
  /** Several limits by name, charged all together or not at all. */
  limits?: Record<string, LimitOptions>;
  /** Other counts for the limits, by the plan's name. The limits themselves are the default plan. */
  plans?: Record<string, PlanOptions>;
  ban?: BanOptions;
  /** The bits that make a network, for `key: 'network'` and `ban.network`. Default: 24 and 48. */
  networkPrefix?: Partial<NetworkPrefix>;
  /** Default: `'local'`. */
  onStoreError?: OnStoreError;
}

export interface RuleDefinition {
  readonly name: string;
  readonly limits: readonly LimitDefinition[];
  readonly plans?: readonly Plan[];
  readonly ban: BanDefinition | undefined;
  readonly networkPrefix?: NetworkPrefix;
  readonly onStoreError: OnStoreError;
}

export const ruleEntries = {
  limit: s.option('A rate such as 100/1m, alone or with an algorithm.', limitSchema),
  limits: s.option('Several limits by name, charged all together or not at all.', limitsSchema),
  plans: s.option('Other counts for the limits, by plan name: counts by limit name, or unlimited.', plansSchema),
  ban: s.option('Bans a key that is refused again and again.', banSchema),
  networkPrefix: s.option('The bits that make a network. Default: 24 for IPv4 and 48 for IPv6.', networkPrefixSchema),
  onStoreError: s.option('What to do while the store is down.', s.choice(['local', 'allow', 'deny']), null),
};

type LimitFields = s.Fields<typeof ruleEntries> & { readonly distinct?: unknown };

export function limitsIn({ limit, limits, distinct }: LimitFields): LimitDefinition[] {
  const written = limits ?? (limit ? [limit] : []);
  return distinct ? written.map((each) => ({ ...each, algorithm: 'distinct' })) : written;
}

function checkDistinctLimits(fields: LimitFields): void {
  const unfit = limitsIn({ ...fields, distinct: false }).find(({ algorithm }) => !algorithm.startsWith('sliding'));
  if (!fields.distinct || !unfit) return;
  const fix = `Give a plain rate such as 10/10m, or move the ${unfit.algorithm} limit to a rule of its own.`;
  throw invalidOption(`different values are counted in a sliding window. ${fix}`, 'distinct');
}

export const distinctCheck: s.CrossCheck<LimitFields> = [['limit', 'limits', 'distinct'], checkDistinctLimits];

export const plansCheck: s.CrossCheck<s.Fields<typeof ruleEntries>> = [
  ['limit', 'limits', 'plans'],
  (fields) => planMistakes(fields.plans, limitsIn(fields)),
];

export function checkHasLimits(_: unknown, { limit, limits }: s.Written): void {
  if ((limit === undefined) !== (limits === undefined)) return;
  const examples = `limit: '100/1m', or limits: { second: '10/s', day: '1000/day' }`;
  throw invalidOption(`give exactly one of limit and limits, such as ${examples}`);
}

export function nameRequired(of: 'limiter' | 'rule', ...path: (string | number)[]): WeirgateError {
  const problem = `a ${of} on a store needs a name, such as name: 'api'. It is what makes processes share counters.`;
  return new WeirgateError('NAME_REQUIRED', problem, path);
}

function readStore(store: unknown): unknown {
  if (isRecord(store) && isRecord(store.engine) && 'counters' in store.engine) return store;
  throw invalidOption(`expected memoryStore() from 'weirgate' or redisStore({ url }) from 'weirgate/redis'`);
}

export const storeOption = s.option('Where counters and lists live.', s.parsed(readStore));

function checkHasName(_: unknown, { store, name }: s.Written): void {
  if (store && name === undefined) throw nameRequired('limiter');
}

const limiterEntries = {
  name: s.option('Names the counters.', s.text(100), null),
  store: storeOption,
  ...ruleEntries,
  distinct: s.option('Counts different values instead of calls.', s.boolean),
};
const limiterFields = s.objectOf(
  limiterEntries,
  limiterHints,
  [[], checkHasLimits],
  [['store'], checkHasName],
  plansCheck,
  distinctCheck,
);

export const limiterSchema = s.converted(limiterFields, (fields): RuleDefinition => {
  const { name = SOLE_LIMIT, ban, networkPrefix, onStoreError = 'local' } = fields;
  return {
    name,
    limits: limitsIn(fields),
    plans: readPlans(fields.plans, limitsIn(fields)),
    ban,
    networkPrefix,
    onStoreError,
  };
});
