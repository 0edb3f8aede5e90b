import { show, WeirgateError } from '../common/errors.ts';
import { expected } from '../common/values.ts';
import { anchorSchema } from './anchor.ts';
import { BY_ADDRESS, type KeyPart, keySchema, readHeaderName } from './key.ts';
import { EVERY_REQUEST, matchSchema, type RequestMatch } from './match.ts';
import { limitsIn, type OnStoreError, type RuleDefinition, ruleEntries } from './rule.ts';
import {
  booleanSchema,
  byShape,
  choiceSchema,
  type CrossCheck,
  type Fields,
  functionSchema,
  invalidOption,
  oneOrMore,
  option,
  parsed,
  textSchema,
  type Written,
} from './schema.ts';
import { checkTakeOptions, readTakeOptions, TAKE_FIELDS, type TakeOptions } from './take.ts';

/** A function of the framework's request. */
type Computed = (request: never) => unknown;

/** One rule of a policy, read and checked. */
export interface PolicyRuleDefinition extends RuleDefinition {
  /** The rule's options with its name, for describing it to other processes. */
  readonly written: Written;
  readonly match: RequestMatch;
  readonly key: readonly KeyPart[];
  readonly publicKey: boolean | undefined;
  readonly onMissingKey: 'reject' | 'ip' | 'skip';
  readonly isShadow: boolean;
  readonly countStatuses: ReadonlySet<number> | undefined;
  /** In lower case. */
  readonly costHeader: string | undefined;
  readonly skip: boolean | Computed;
  /** `cost`, `quota` and `anchor`, as far as they are values; undefined if there are none. */
  readonly fixed: TakeOptions | undefined;
  /** Those that are functions. */
  readonly computed: readonly (readonly [field: keyof TakeOptions, compute: Computed])[];
}

/** Leaves room for the suffixes under which a rule keeps other things. */
const MAX_NAME_LENGTH = 90;

function readStatuses(status: unknown): number[] {
  if (Number.isInteger(status) && (status as number) >= 100 && (status as number) <= 599) return [status as number];
  if (typeof status !== 'string' || !/^[1-5]xx$/i.test(status)) throw expected(`a status such as 401 or '5xx'`, status);
  return Array.from({ length: 100 }, (_, index) => Number(status[0]) * 100 + index);
}

const AMOUNT = { type: 'integer', minimum: 0 };
const STATUS = { type: ['integer', 'string'], minimum: 100, maximum: 599, pattern: '^[1-5][xX]{2}$' };

/** What may stand in `cost`, `quota` and `anchor` depends on the limits, so a cross-check reads them. */
const perLimit = parsed((value) => value, { anyOf: [AMOUNT, { type: 'object', additionalProperties: AMOUNT }] });

const skipSchema = byShape<boolean | Computed>([booleanSchema], (input) =>
  typeof input === 'function' ? functionSchema<Computed>() : booleanSchema,
);

export const policyRuleEntries = {
  name: option('Names the counters, and the rule in headers.', textSchema(MAX_NAME_LENGTH), null),
  match: option('The requests that the rule applies to. Default: all.', matchSchema),
  key: option('Whom to count. Default: ip.', keySchema),
  publicKey: option('Whether the key is stored as it is, or else as a digest.', booleanSchema),
  onMissingKey: option('What to do with a request that has no key.', choiceSchema(['reject', 'ip', 'skip']), 'reject'),
  ...ruleEntries,
  cost: option('Units to charge: a number, or numbers by limit name.', perLimit),
  costHeader: option('A response header that holds the real cost.', parsed(readHeaderName)),
  quota: option(`Replaces the limit's count: a number, or numbers by limit name.`, perLimit),
  anchor: option('The billing date, for calendar limits.', anchorSchema),
  skip: option('Exempts requests from this rule.', skipSchema),
  countStatuses: option(
    'The charge is refunded unless the response has one of these statuses.',
    oneOrMore(parsed(readStatuses, STATUS)),
  ),
  mode: option('A shadow rule counts and reports, but never refuses.', choiceSchema(['enforce', 'shadow']), 'enforce'),
};

export type PolicyRuleFields = Fields<typeof policyRuleEntries>;

function* missingParams({ key = [], match = EVERY_REQUEST }: PolicyRuleFields): Generator<WeirgateError> {
  for (const { source, name, field } of key) {
    if (source !== 'param' || match.patterns.every(({ params }) => params.has(field))) continue;
    yield invalidOption(`${show(name)} needs :${field} in every match.path, as in '/users/:${field}'`, 'key');
  }
}

/** Reads one of `cost`, `quota` and `anchor` as a call would. A function for `anchor` still needs a calendar limit. */
function tryTakeOption(field: keyof TakeOptions, fields: PolicyRuleFields): void {
  const limits = limitsIn(fields);
  const value =
    typeof fields[field] !== 'function' ? fields[field] : field === 'anchor' ? Date.UTC(2001, 0) : undefined;
  if (value === undefined || limits.length === 0) return;
  try {
    checkTakeOptions({ [field]: value }, limits);
    for (const limit of limits) readTakeOptions({ [field]: value }, limit, limits);
  } catch (error) {
    throw error instanceof WeirgateError ? new WeirgateError(error.code, error.problem, [field]) : error;
  }
}

export const policyRuleChecks: CrossCheck<PolicyRuleFields>[] = [
  { needs: ['key', 'match'], check: missingParams },
  ...TAKE_FIELDS.map((field) => ({
    needs: ['limit', 'limits'],
    check: (fields: PolicyRuleFields) => tryTakeOption(field, fields),
  })),
];

/** `written` has the rule's name and `onStoreError`, also where these are not the rule's own. */
export function definePolicyRule(fields: PolicyRuleFields, written: Written): PolicyRuleDefinition {
  const given = TAKE_FIELDS.flatMap((field) => (fields[field] === undefined ? [] : [[field, fields[field]] as const]));
  const fixed = given.filter(([, value]) => typeof value !== 'function');
  const isShadow = fields.mode === 'shadow';
  return {
    name: written.name as string,
    limits: limitsIn(fields),
    ban: isShadow ? undefined : fields.ban,
    onStoreError: (written.onStoreError ?? 'local') as OnStoreError,
    written,
    match: fields.match ?? EVERY_REQUEST,
    key: fields.key ?? BY_ADDRESS,
    publicKey: fields.publicKey,
    onMissingKey: fields.onMissingKey,
    isShadow,
    countStatuses: fields.countStatuses && new Set(fields.countStatuses.flat()),
    costHeader: fields.costHeader,
    skip: fields.skip ?? false,
    fixed: fixed.length > 0 ? Object.fromEntries(fixed) : undefined,
    computed: given.filter(([, value]) => typeof value === 'function') as [keyof TakeOptions, Computed][],
  };
}
