import { after, type MaybePromise } from '../../common/maybe-promise.ts';
import type { RequestContext } from './context.ts';
import { Fault } from './faults.ts';
import { type KeyValue, scalarValue, valueAt } from './values.ts';

/** A claim of the request's bearer token. Its name may hold dots, as a URL does, or lead into an object by them. */
export function claimValue(context: RequestContext<unknown>, token: string, name: string): MaybePromise<KeyValue> {
  return after((context.claims ??= context.verifier!.verify(token)), (claims) =>
    claims instanceof Fault
      ? claims
      : scalarValue(Object.hasOwn(claims, name) ? claims[name] : valueAt(claims, name.split('.'))),
  );
}
