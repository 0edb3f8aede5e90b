// The options of one call. They are checked by hand, as every request passes here.
import type { Calendar } from '../algorithms/calendar.ts';
import { type ErrorCode, inField, invalidOption, show, WeirgateError } from '../common/errors.ts';
import { isRecord, listNames, MAX_COUNT, readInteger } from '../common/values.ts';
import { type Anchor, anchoredAt } from './anchor.ts';
import type { LimitDefinition } from './limit.ts';

/** One value for every limit, or a value for each by its name. */
export type PerLimit<T, Name extends string = string> = T | { readonly [N in Name]?: T };

export interface TakeOptions<Name extends string = string> {
  /** Units to charge. Default: 1. A concurrency limit beside a rate holds one slot unless it is named. */
  cost?: PerLimit<number, Name>;
  /** Replaces a limit's count for this call. Usage carries over. */
  quota?: PerLimit<number, Name>;
  /** The billing date for calendar limits. */
  anchor?: Anchor;
  /** One of the `plans`, for this call. An unknown name stands for the default plan. */
  plan?: string;
  /** For a limiter with `distinct: true`: the value to count. One that the key has brought lately is free. */
  distinct?: string | number;
}

export const TAKE_FIELDS = ['cost', 'quota', 'anchor'] as const;

/** All of a call's options. A rule takes `TAKE_FIELDS` as a call does, but its `plan` and `distinct` name a source. */
export const CALL_OPTIONS = [...TAKE_FIELDS, 'plan', 'distinct'] as const;

/** Redis keeps a member for each slot. */
const MAX_SLOTS_PER_CALL = 1000;

export function readAmount(value: unknown, code: 'INVALID_COST' | 'INVALID_QUOTA', max = MAX_COUNT): number {
  if (Number.isInteger(value) && (value as number) >= 0 && (value as number) <= max) return value as number;
  return inField(code === 'INVALID_COST' ? 'cost' : 'quota', () => readInteger(value, 0, max, code));
}

/** Throws if `value` is a record that names anything but `limits`, or an object of another kind. */
export function checkNames(value: unknown, limits: readonly { readonly name: string }[], code: ErrorCode): void {
  if (isRecord(value)) checkRecord(value, limits, code);
}

function checkRecord(value: object, limits: readonly { readonly name: string }[], code: ErrorCode): void {
  const prototype: unknown = Object.getPrototypeOf(value);
  const isUnknown = (field: string): boolean => !limits.some(({ name }) => name === field);
  const unknown = prototype && Object.getPrototypeOf(prototype) ? value : Object.keys(value).find(isUnknown);
  if (unknown === undefined) return;
  const fix = `Pass one value, or a record by limit name: ${listNames(limits.map(({ name }) => name))}.`;
  throw new WeirgateError(code, `${show(unknown)} is not the name of a limit. ${fix}`);
}

export function valueFor(value: unknown, name: string): unknown {
  if (!isRecord(value)) return value;
  return Object.hasOwn(value, name) ? value[name] : undefined;
}

function checkDistinct(value: unknown, cost: unknown, [{ algorithm }]: readonly LimitDefinition[]): void {
  if (algorithm !== 'distinct')
    throw invalidOption('this counts calls. To count different values, give the limiter distinct: true.', 'distinct');
  if (value === '' || !(typeof value === 'string' || Number.isFinite(value)))
    throw invalidOption(`expected a number or text that is not empty; got ${show(value)}`, 'distinct');
  if (cost !== undefined)
    throw new WeirgateError('INVALID_COST', 'each different value costs 1. Leave this out.', ['cost']);
}

/** Throws if the options speak of limits that are not among `limits`. */
export function checkTakeOptions(
  { cost, quota, anchor, distinct }: TakeOptions,
  limits: readonly LimitDefinition[],
): void {
  if (distinct !== undefined) checkDistinct(distinct, cost, limits);
  checkNames(cost, limits, 'INVALID_COST');
  checkNames(quota, limits, 'INVALID_QUOTA');
  if (anchor !== undefined && !limits.some(({ calendar }) => calendar)) {
    throw new WeirgateError('INVALID_ANCHOR', `only a limit with algorithm: 'calendar' has a billing date`, ['anchor']);
  }
}

/** What one call costs under `limit`, which is one of `limits`, with the count and the calendar that apply. */
export function readTakeOptions(
  { cost: costs, quota, anchor }: TakeOptions,
  limit: LimitDefinition,
  limits: readonly LimitDefinition[],
): { cost: number; count: number; calendar: Calendar | undefined } {
  const isSlots = limit.algorithm === 'concurrency';
  const isForRates = isSlots && !isRecord(costs) && limits.some(({ algorithm }) => algorithm !== 'concurrency');
  const cost = isForRates ? undefined : valueFor(costs, limit.name);
  const count = valueFor(quota, limit.name);
  return {
    cost: cost === undefined ? 1 : readAmount(cost, 'INVALID_COST', isSlots ? MAX_SLOTS_PER_CALL : MAX_COUNT),
    count: count === undefined ? limit.count : readAmount(count, 'INVALID_QUOTA'),
    calendar: anchor === undefined ? limit.calendar : limit.calendar && anchoredAt(limit.calendar, anchor),
  };
}
