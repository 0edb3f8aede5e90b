export type MaybePromise<T> = T | Promise<T>;

/** Query builders and promise libraries give thenables that are no `Promise`. */
function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | null | undefined)?.then === 'function';
}

/** Goes on at once with a value, and later with a promise. */
export function after<T, U>(value: MaybePromise<T>, next: (value: T) => MaybePromise<U>): MaybePromise<U> {
  return isThenable(value) ? Promise.resolve(value).then(next) : next(value);
}

/** `Promise.all`, but with no promise unless one of the values is one. */
export function all<T>(values: MaybePromise<T>[]): MaybePromise<T[]> {
  return values.some(isThenable) ? Promise.all(values) : (values as T[]);
}

/** Maps the items one after another, and makes a promise only if `map` does. */
export function inTurn<T, U>(
  items: readonly T[],
  map: (item: T) => MaybePromise<U>,
  done: U[] = [],
): MaybePromise<U[]> {
  while (done.length < items.length) {
    const result = map(items[done.length]);
    if (isThenable(result)) return Promise.resolve(result).then((value) => inTurn(items, map, [...done, value]));
    done.push(result);
  }
  return done;
}
