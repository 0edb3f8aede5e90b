export type MaybePromise<T> = T | Promise<T>;

/** As much of a promise as it takes to wait for a value that is sure to come. */
export interface Awaitable<T> {
  then<U>(next: (value: T) => MaybePromise<U>): Promise<U>;
}

/** Query builders and promise libraries give thenables that are no `Promise`. */
function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | null | undefined)?.then === 'function';
}

/** Goes on at once with a value, and later with a promise. */
export function after<T, U>(value: T | Awaitable<T>, next: (value: T) => MaybePromise<U>): MaybePromise<U> {
  return isThenable(value) ? Promise.resolve(value as PromiseLike<T>).then(next) : next(value as T);
}

/** `Promise.all`, but with no promise unless one of the values is one. */
export function all<T>(values: MaybePromise<T>[]): MaybePromise<T[]> {
  return values.some(isThenable) ? Promise.all(values) : (values as T[]);
}

/** Adds to a list that is usually of one item. The first `push` on an empty array reserves room for seventeen. */
export function appended<T>(list: T[] | undefined, item: T): T[] {
  return list?.push(item) ? list : [item];
}

/** Maps the items one after another, and makes a promise only if `map` does. */
export function inTurn<T, U>(
  items: readonly T[],
  map: (item: T, index: number) => MaybePromise<U>,
  done?: U[],
): MaybePromise<U[]> {
  for (let index = done?.length ?? 0; index < items.length; index++) {
    const result = map(items[index], index);
    if (isThenable(result)) return after(result, (value) => inTurn(items, map, appended(done, value)));
    done = appended(done, result);
  }
  return done ?? [];
}
