import type { Check } from '../../core/check.ts';
import type { Dispatcher } from './dispatcher.ts';

/** Has Redis change one counter, and resolves to what it had in use before. Rejects with a `Failure`. */
export function change(
  dispatcher: Dispatcher,
  verb: number,
  check: Check,
  amount: number,
  receipt = 0,
): Promise<number> {
  return new Promise((resolve, failed) => {
    const answered = (_now: number, used: number): void => resolve(used);
    dispatcher.submit({ verb, checks: [check], change: { amount, receipt }, mayBeOutdated: false, answered, failed });
  });
}
