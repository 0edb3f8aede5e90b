import type { Awaitable, MaybePromise } from '../../../common/maybe-promise.ts';
import type { CheckResult, Checks } from '../../../engine/check.ts';
import type { Adjusted, Adjustment, NotCounted } from '../../../engine/counter-store.ts';

type JobAnswer = CheckResult[] | Adjusted | NotCounted;

/**
 * One call of the store, on its way through Redis. It can be awaited. All the jobs of a batch wait on one promise,
 * because a promise for each would cost a quarter of a decision's time in Node.
 */
export class Job<Answer extends JobAnswer = JobAnswer> implements Awaitable<Answer> {
  answer: Answer | undefined = undefined;
  /** Set while its slot is moving, when only a script with one key is sure to run. */
  needsOneKey = false;

  constructor(
    readonly verb: number,
    readonly checks: Checks,
    readonly adjustment: Adjustment | undefined,
    /** Whether it is to be applied only if the lists are at the batch's version. */
    readonly needsCurrentLists: boolean,
    /** Resolves once the job has its answer, or has been put on another trip. */
    public trip: Promise<void>,
  ) {}

  // oxlint-disable-next-line unicorn/no-thenable
  then<T>(next: (answer: Answer) => MaybePromise<T>): Promise<T> {
    return this.trip.then(() => (this.answer ? next(this.answer) : this.then(next)));
  }
}
