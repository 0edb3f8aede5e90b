import * as s from './schema.ts';
import { inField, invalidOption, show, WeirgateError } from '../common/errors.ts';
import { expected, isRecord } from '../common/values.ts';
import { type Anchor, ANCHOR_JSON_SCHEMA } from './anchor.ts';
import { durationSchema } from './duration.ts';
import {
  accountSchema,
  BY_ADDRESS,
  type Computed,
  distinctSchema,
  isSpelt,
  type KeyPart,
  keySchema,
  readHeaderName,
} from './key.ts';
import { SOLE_LIMIT } from './limit.ts';
import { EVERY_REQUEST, exceptSchema, matchSchema, type RequestMatch } from './match.ts';
import { checkHasPlans, planSourceSchema } from './plan-source.ts';
import { readPlans } from './plans.ts';
import { distinctCheck, limitsIn, type OnStoreError, plansCheck, type RuleDefinition, ruleEntries } from './rule.ts';
import { checkNames, checkTakeOptions, readTakeOptions, TAKE_FIELDS, type TakeOptions, valueFor } from './take.ts';

/** One rule of a policy, read and checked. */
export interface PolicyRuleDefinition extends RuleDefinition {
  /** The rule's options with its name, for describing it to other processes. */
  readonly written: s.Written;
  readonly match: RequestMatch;
  /** Its own exceptions and its policy's. */
  readonly except: readonly RequestMatch[];
  readonly key: readonly KeyPart[];
  /** Where a request's plan is read. */
  readonly plan: KeyPart | undefined;
  /** What the rule counts different values of, if it does not count requests. */
  readonly distinct: readonly KeyPart[] | undefined;
  /** Where a login names its account. */
  readonly knownDevices: KeyPart | undefined;
  readonly fold: boolean;
  readonly publicKey: boolean | undefined;
  readonly onMissingKey: 'reject' | 'ip' | 'skip';
  readonly isShadow: boolean;
  readonly countStatuses: ReadonlySet<number> | undefined;
  /** In lower case. */
  readonly costHeader: string | undefined;
  /** The names of the limits whose cost is `llm`. */
  readonly tokenLimits: readonly string[];
  readonly waitMs: number;
  readonly body: unknown;
  readonly skip: boolean | Computed;
  /** `cost`, `quota` and `anchor`, as far as they are values; undefined if there are none. */
  readonly fixed: TakeOptions | undefined;
  /** Those that are functions. */
  readonly computed: readonly (readonly [field: keyof TakeOptions, compute: Computed])[];
}

/** Leaves room for the suffixes under which a rule keeps other things. */
const MAX_NAME_LENGTH = 90;

function readStatuses(written: unknown): number[] {
  const status = s.unquoted(written);
  if (Number.isInteger(status) && (status as number) >= 100 && (status as number) <= 599) return [status as number];
  if (typeof status !== 'string' || !/^[1-5]xx$/i.test(status)) throw expected(`a status such as 401 or '5xx'`, status);
  return Array.from({ length: 100 }, (_, index) => Number(status[0]) * 100 + index);
}

const MODEL_TOKENS = 'llm';

const AMOUNT = { type: ['integer', 'string'], pattern: '^\\d+$', minimum: 0 };
const STATUS = { type: ['integer', 'string'], minimum: 100, maximum: 599, pattern: '^([1-5][xX\\d]{2}[, ]*)+$' };

/** What may stand in `cost`, `quota` and `anchor` depends on the limits, so a cross-check reads them. */
function perLimit(amounts: object[]): s.Schema<unknown> {
  const jsonSchema = { anyOf: [...amounts, { type: 'object', additionalProperties: { anyOf: amounts } }] };
  return s.parsed((value) => mapPerLimit(value, s.unquoted), jsonSchema);
}

function mapPerLimit(value: unknown, map: (amount: unknown) => unknown): unknown {
  return isRecord(value)
    ? Object.fromEntries(Object.entries(value).map(([name, amount]) => [name, map(amount)]))
    : map(value);
}

function readBody(body: unknown): unknown {
  if (typeof body === 'string' || typeof body === 'function' || isRecord(body)) return body;
  throw expected('text, an object or a function', body);
}

const skipSchema = s.byShape<boolean | Computed>([s.boolean], (input) =>
  typeof input === 'function' ? s.callback<Computed>() : s.boolean,
);

export const policyRuleEntries = {
  name: s.option('Names the counters, and the rule in headers.', s.text(MAX_NAME_LENGTH), null),
  match: s.option('The requests that the rule applies to. Default: all.', matchSchema),
  except: s.option('Requests that are exempt, such as health checks. Takes what match takes.', exceptSchema),
  key: s.option('Whom to count. Default: ip.', keySchema),
  fold: s.option('Case, accents, Unicode width and spaces around make no difference to a key or a value.', s.boolean),
  distinct: s.option(
    'Counts different values of this instead of requests: path, or a source as for key.',
    distinctSchema,
  ),
  knownDevices: s.option(
    'Where a login names its account. Browsers that have logged in to it count apart.',
    accountSchema,
  ),
  publicKey: s.option('Whether the key is stored as it is, or else as a digest.', s.boolean),
  onMissingKey: s.option('For a request that has no key.', s.choice(['reject', 'ip', 'skip']), 'reject'),
  ...ruleEntries,
  plan: s.option(`Where a request's plan is read: jwt:CLAIM, or header:NAME from a trusted proxy.`, planSourceSchema),
  cost: s.option(
    'Units to charge: a number or llm, alone or by limit name.',
    perLimit([AMOUNT, { const: MODEL_TOKENS }]),
  ),
  costHeader: s.option('A response header that holds the real cost.', s.parsed(readHeaderName)),
  quota: s.option(`Replaces the limit's count: a number, or numbers by limit name.`, perLimit([AMOUNT])),
  anchor: s.option(
    'The billing date, for calendar limits.',
    s.parsed((anchor) => anchor, ANCHOR_JSON_SCHEMA),
  ),
  skip: s.option('Exempts requests from this rule.', skipSchema),
  countStatuses: s.option('Other statuses are refunded.', s.oneOrMore(s.parsed(readStatuses, STATUS), s.COMMAS)),
  wait: s.option(
    'Holds a request that will fit within this time, rather than refuse it.',
    durationSchema(0, 600_000),
    0,
  ),
  body: s.option(`Replaces a refusal's body.`, s.parsed(readBody, { type: ['string', 'object'] })),
  mode: s.option('A shadow rule only reports.', s.choice(['enforce', 'shadow']), 'enforce'),
};

export type PolicyRuleFields = s.Fields<typeof policyRuleEntries>;

const SOURCE_OPTIONS = ['key', 'distinct', 'knownDevices'] as const;
type SourceOption = (typeof SOURCE_OPTIONS)[number];

/** All that a rule reads from a request to tell whom and what to count, with the option that names each. */
export function sourcesOf(rule: Pick<Partial<PolicyRuleDefinition>, SourceOption>): [SourceOption, KeyPart][] {
  return SOURCE_OPTIONS.flatMap((option) =>
    [rule[option] ?? []].flat().map((part): [SourceOption, KeyPart] => [option, part]),
  );
}

function* missingParams(fields: PolicyRuleFields): Generator<WeirgateError> {
  const { match = EVERY_REQUEST } = fields;
  for (const [option, { source, name, field }] of sourcesOf(fields)) {
    if (source !== 'param' || match.patterns.every(({ params }) => params.has(field))) continue;
    yield invalidOption(`${show(name)} needs :${field} in every match.path, as in '/users/:${field}'`, option);
  }
}

/** Finds options that would do nothing beside the others. */
function* ineffectiveOptions(fields: PolicyRuleFields, written: s.Written): Generator<WeirgateError> {
  const { key = BY_ADDRESS, ban, fold, distinct, knownDevices, countStatuses } = fields;
  if (ban?.network && (key.length > 1 || key[0].source !== 'ip'))
    yield invalidOption('a network is banned for the bans of its addresses, so this needs key: ip', 'ban', 'network');
  if (fold && !sourcesOf(fields).some(([, part]) => isSpelt(part)))
    yield invalidOption(`an address has one spelling already. This is for a key such as 'body:email'.`, 'fold');
  if (knownDevices && !countStatuses)
    yield invalidOption(
      'this has to tell a failed login from a good one. Add countStatuses, such as [401].',
      'knownDevices',
    );
  for (const field of distinct ? ['cost', 'costHeader'] : [])
    if (written[field] !== undefined)
      yield invalidOption('with distinct, each different value costs 1. Leave this out.', field);
}

/** A cost of `llm` is 0 until a request turns out to run a model. */
function valueOf(fields: PolicyRuleFields, field: keyof TakeOptions): unknown {
  const value = fields[field];
  return field === 'cost' ? mapPerLimit(value, (cost) => (cost === MODEL_TOKENS ? 0 : cost)) : value;
}

export function tokenLimitsOf(fields: PolicyRuleFields): string[] {
  const rates = limitsIn(fields).filter(({ algorithm }) => algorithm !== 'concurrency');
  return rates.map(({ name }) => name).filter((name) => valueFor(fields.cost, name) === MODEL_TOKENS);
}

function checkTokenCosts(fields: PolicyRuleFields): void {
  const wanted = (isRecord(fields.cost) ? Object.values(fields.cost) : [fields.cost]).filter(
    (cost) => cost === MODEL_TOKENS,
  );
  if (tokenLimitsOf(fields).length < wanted.length)
    throw invalidOption('llm needs a limit with a rate, such as 100000/1m.', 'cost');
  if (wanted.length > 0 && fields.costHeader)
    throw invalidOption('llm reads the cost from the body. Remove one of the two.', 'costHeader');
}

/** Reads one of `cost`, `quota` and `anchor` as a call would. A function for `anchor` still needs a calendar limit. */
function tryTakeOption(field: (typeof TAKE_FIELDS)[number], fields: PolicyRuleFields): void {
  const limits = limitsIn(fields);
  const value =
    typeof fields[field] !== 'function' ? valueOf(fields, field) : field === 'anchor' ? Date.UTC(2001, 0) : undefined;
  if (value === undefined || limits.length === 0) return;
  try {
    if (field === 'anchor') checkTakeOptions({ anchor: value as Anchor }, limits);
    for (const limit of limits) readTakeOptions({ [field]: value }, limit, limits);
  } catch (error) {
    throw error instanceof WeirgateError ? new WeirgateError(error.code, error.problem, [field]) : error;
  }
}

/** Needs only the limits' names, so it also runs if a limit is wrong. */
function checkLimitNames(field: 'cost' | 'quota', { limits, [field]: value }: s.Written): void {
  const named = isRecord(limits) ? Object.keys(limits).map((name) => ({ name })) : [{ name: SOLE_LIMIT }];
  inField(field, () => checkNames(value, named, field === 'cost' ? 'INVALID_COST' : 'INVALID_QUOTA'));
}

export const policyRuleChecks: s.CrossCheck<PolicyRuleFields>[] = [
  [[...SOURCE_OPTIONS, 'match'], missingParams],
  [[...SOURCE_OPTIONS, 'countStatuses'], ineffectiveOptions],
  distinctCheck,
  [['limit', 'limits'], checkTokenCosts],
  plansCheck,
  [[], checkHasPlans],
  [[], (_, written) => checkLimitNames('cost', written)],
  [[], (_, written) => checkLimitNames('quota', written)],
  ...TAKE_FIELDS.map((field): s.CrossCheck<PolicyRuleFields> => [
    ['limit', 'limits'],
    (rule) => tryTakeOption(field, rule),
  ]),
];

/** `written` has the rule's name and `onStoreError`, also where these are not the rule's own. */
export function definePolicyRule(fields: PolicyRuleFields, written: s.Written): PolicyRuleDefinition {
  const given = TAKE_FIELDS.flatMap((field) =>
    fields[field] === undefined ? [] : [[field, valueOf(fields, field)] as const],
  );
  const fixed = given.filter(([, value]) => typeof value !== 'function');
  const isShadow = fields.mode === 'shadow';
  return {
    name: written.name as string,
    limits: limitsIn(fields),
    plans: readPlans(fields.plans, limitsIn(fields)),
    plan: fields.plan,
    ban: isShadow ? undefined : fields.ban,
    onStoreError: (written.onStoreError ?? 'local') as OnStoreError,
    written,
    match: fields.match ?? EVERY_REQUEST,
    except: fields.except ?? [],
    key: fields.key ?? BY_ADDRESS,
    distinct: fields.distinct,
    knownDevices: fields.knownDevices,
    fold: fields.fold ?? false,
    networkPrefix: fields.networkPrefix,
    publicKey: fields.publicKey,
    onMissingKey: fields.onMissingKey,
    isShadow,
    countStatuses: fields.countStatuses && new Set(fields.countStatuses.flat()),
    costHeader: fields.costHeader,
    tokenLimits: tokenLimitsOf(fields),
    waitMs: fields.wait,
    body: fields.body,
    skip: fields.skip ?? false,
    fixed: fixed.length > 0 ? Object.fromEntries(fixed) : undefined,
    computed: given.filter(([, value]) => typeof value === 'function') as [keyof TakeOptions, Computed][],
  };
}
