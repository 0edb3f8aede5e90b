import type { Check } from '../../core/check.ts';
import type { Dispatcher } from './dispatcher.ts';

export interface Changed {
  readonly now: number;
  /** Before the change. */
  readonly used: number;
  readonly mark: number;
}

/** Has Redis change one counter. Rejects with a `Failure`. */
export function change(
  dispatcher: Dispatcher,
  verb: number,
  check: Check,
  amount: number,
  receipt = 0,
): Promise<Changed> {
  return new Promise((resolve, failed) => {
    const answered = (now: number, used: number, mark: number): void => resolve({ now, used, mark });
    dispatcher.submit({ verb, checks: [check], change: { amount, receipt }, mayBeOutdated: false, answered, failed });
  });
}
