import type { Check } from '../../core/check.ts';
import type { Failure } from './failure.ts';

/** The verbs of decide.lua. A reset has a step of its own there. */
export const LOOK = 0;
export const TAKE = 1;
export const CHARGE = 2;
export const REFUND = 3;
export const RESET = 4;

/** What replaces a check's own terms in a job that is not a decision. */
export interface Change {
  readonly amount: number;
  readonly receipt: number;
}

/** Checks that Redis applies together. Exactly one of `answered`, `outdated` and `failed` is called. */
export interface Job {
  readonly verb: number;
  readonly checks: readonly Check[];
  readonly change: Change | undefined;
  /** Whether the job is to be applied only if the lists are as they were when it was screened. */
  readonly mayBeOutdated: boolean;
  /** The checks of a decision are filled in by now. For a change, `used` is what was in use before it. */
  answered(now: number, used: number, mark: number): void;
  /** The lists have changed since the job was screened, so it was not applied. */
  outdated?(): void;
  failed(failure: Failure): void;
}
