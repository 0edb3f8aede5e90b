import { WeirgateError } from '../common/errors.ts';
import { isRecord } from '../common/values.ts';
import { type BanDefinition, type BanOptions, banSchema } from './ban.ts';
import { limiterHints } from './hints.ts';
import { type LimitDefinition, type LimitOptions, limitSchema, limitsSchema, SOLE_LIMIT } from './limit.ts';
import {
  choiceSchema,
  converted,
  type Fields,
  invalidOption,
  objectOf,
  option,
  parsed,
  type Schema,
  textSchema,
  type Written,
} from './schema.ts';

/** While the store is down: enforce the limits in this process, admit everything, or refuse everything. */
export type OnStoreError = 'local' | 'allow' | 'deny';

/** The options that a limiter and a policy's rule have in common. */
export interface RuleOptions {
  limit?: LimitOptions;
  /** Several limits by name, charged all together or not at all. */
  limits?: Record<string, LimitOptions>;
  ban?: BanOptions;
  /** Default: `'local'`. */
  onStoreError?: OnStoreError;
}

export interface RuleDefinition {
  readonly name: string;
  readonly limits: readonly LimitDefinition[];
  readonly ban: BanDefinition | undefined;
  readonly onStoreError: OnStoreError;
}

export const ruleEntries = {
  limit: option('A rate such as 100/1m, alone or with an algorithm.', limitSchema),
  limits: option('Several limits by name, charged all together or not at all.', limitsSchema),
  ban: option('Bans a key that is refused again and again.', banSchema),
  onStoreError: option('What to do while the store is down.', choiceSchema(['local', 'allow', 'deny']), null),
};

type RuleFields = Fields<typeof ruleEntries>;

export function limitsIn({ limit, limits }: Pick<RuleFields, 'limit' | 'limits'>): LimitDefinition[] {
  return limits ?? (limit ? [limit] : []);
}

export function checkHasLimits({ limit, limits }: Written): void {
  if ((limit === undefined) !== (limits === undefined)) return;
  const examples = `limit: '100/1m', or limits: { second: '10/s', day: '1000/day' }`;
  throw invalidOption(`give exactly one of limit and limits, such as ${examples}`);
}

export function nameRequired(of: 'limiter' | 'rule', ...path: (string | number)[]): WeirgateError {
  const problem = `a ${of} on a store needs a name, such as name: 'api'. It is what makes processes share counters.`;
  return new WeirgateError('NAME_REQUIRED', problem, path);
}

export const storeSchema = parsed((store) => {
  if (isRecord(store) && isRecord(store.engine) && 'counters' in store.engine) return store;
  throw invalidOption(`expected memoryStore() from 'weirgate' or redisStore({ url }) from 'weirgate/redis'`);
});

export const limiterSchema: Schema<RuleDefinition> = converted(
  objectOf(
    {
      name: option('Limiters of one name share counters.', textSchema(100), null),
      store: option('Where state lives.', storeSchema),
      ...ruleEntries,
    },
    {
      hints: limiterHints,
      crossChecks: [
        { needs: [], check: (_, written) => checkHasLimits(written) },
        {
          needs: ['store'],
          check: (_, { store, name }) => (store && name === undefined ? [nameRequired('limiter')] : []),
        },
      ],
    },
  ),
  (fields) => {
    const { name = SOLE_LIMIT, ban, onStoreError = 'local' } = fields;
    return { name, limits: limitsIn(fields), ban, onStoreError };
  },
);
