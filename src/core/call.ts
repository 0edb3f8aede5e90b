import type { Anchor } from './billing-periods.ts';
import { Check } from './check.ts';
import { type ErrorCode, inField, show, WeirgateError } from './errors.ts';
import { readKey } from './keys.ts';
import { isRecord, MAX_COUNT, readInteger } from './options.ts';
import type { Limit, Rule } from './rule.ts';

/** One value for every limit, or a value for each by its name. */
export type PerLimit<T, Name extends string = string> = T | { readonly [N in Name]?: T };

export interface TakeOptions<Name extends string = string> {
  /** Units to charge. Default: 1. A concurrency limit beside a rate holds one slot unless it is named. */
  cost?: PerLimit<number, Name>;
  /** Replaces a limit's count for this call. Usage carries over. */
  quota?: PerLimit<number, Name>;
  /** The billing date for calendar limits. */
  anchor?: Anchor;
}

export const TAKE_FIELDS = ['cost', 'quota', 'anchor'];

/** Redis keeps a member for each slot. */
const MAX_SLOTS_PER_CALL = 1000;

export function readAmount(value: unknown, code: ErrorCode, max = MAX_COUNT): number {
  if (Number.isInteger(value) && (value as number) >= 0 && (value as number) <= max) return value as number;
  return inField(code === 'INVALID_COST' ? 'cost' : 'quota', () => readInteger(value, 0, max, code));
}

/** Throws if `value` is a record that names anything but `names`, or an object of another kind. */
export function checkNames(value: unknown, names: () => string[], code: ErrorCode): void {
  if (!isRecord(value)) return;
  const known = names();
  const prototype: unknown = Object.getPrototypeOf(value);
  const stranger =
    prototype && Object.getPrototypeOf(prototype) ? value : Object.keys(value).find((name) => !known.includes(name));
  if (stranger === undefined) return;
  const fix = `Pass one value, or a record by limit name: ${known.map(show).join(', ')}.`;
  throw new WeirgateError(code, `${show(stranger)} is not the name of a limit. ${fix}`);
}

export function valueFor(value: unknown, name: string): unknown {
  if (!isRecord(value)) return value;
  return Object.hasOwn(value, name) ? value[name] : undefined;
}

function costFor(limit: Limit, costs: unknown): number {
  const cost = valueFor(costs, limit.name);
  if (cost === undefined) return 1;
  if (limit.maxHoldMs === undefined) return readAmount(cost, 'INVALID_COST');
  const isForRates = !isRecord(costs) && limit.rule.limits.some((other) => other.maxHoldMs === undefined);
  return isForRates ? 1 : readAmount(cost, 'INVALID_COST', MAX_SLOTS_PER_CALL);
}

/** Reads a call's arguments into one check for each of the rule's limits. Throws before anything is charged. */
export function checksFor({ limits }: Rule, key: unknown, options?: TakeOptions): Check[] {
  if (options === undefined && limits.length === 1 && typeof key === 'string') {
    return [new Check(limits[0], readKey(key), 1, limits[0].count)];
  }
  return detailedChecks(limits, key, options?.cost, options?.quota, options?.anchor);
}

function detailedChecks(
  limits: readonly Limit[],
  key: unknown,
  cost: unknown,
  quota: unknown,
  anchor: unknown,
): Check[] {
  if (isRecord(key) || isRecord(cost) || isRecord(quota)) {
    const names = (): string[] => limits.map(({ name }) => name);
    checkNames(key, names, 'INVALID_KEY');
    checkNames(cost, names, 'INVALID_COST');
    checkNames(quota, names, 'INVALID_QUOTA');
  }
  if (anchor !== undefined && !limits.some(({ billing }) => billing)) {
    throw new WeirgateError('INVALID_ANCHOR', `only a limit with algorithm: 'calendar' has a billing date`, ['anchor']);
  }
  const sharedKey = isRecord(key) ? undefined : readKey(key);
  return limits.map((limit) => {
    const count = valueFor(quota, limit.name);
    const check = new Check(
      limit,
      sharedKey ?? inField(limit.name, () => readKey(valueFor(key, limit.name))),
      costFor(limit, cost),
      count === undefined ? limit.count : readAmount(count, 'INVALID_QUOTA'),
    );
    if (anchor !== undefined) check.periods = limit.billing?.from(anchor);
    return check;
  });
}
