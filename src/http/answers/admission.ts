import { withoutCharge } from '../../engine/check.ts';
import type { Decision } from '../../engine/verdict.ts';
import type { PolicyDecision } from '../../policy/decision.ts';
import { cancelRequest, type Ending, finishRequest } from '../../policy/ending.ts';
import { expose, type HeaderFields, type QuotaHeaders } from './headers.ts';

/** How long after a hang-up a handler is given to report its cost. */
const COST_WAIT_MS = 30_000;

/** A request that may go on. */
export class Admission {
  readonly allowed = true;
  /** Undefined if no rule applied. */
  readonly decision: Decision | undefined;
  /** Whether `finish` has to be called. */
  readonly needsFinish: boolean;
  isFinished = false;
  private isCancelled = false;

  constructor(
    private readonly quotaHeaders: QuotaHeaders,
    private readonly decided: PolicyDecision,
    private readonly isCrossOrigin: boolean,
  ) {
    this.decision = decided.applied.length > 0 ? decided.verdict : undefined;
    this.needsFinish = false;
    for (const { rule } of decided.applied) this.needsFinish ||= rule.needsResponse;
  }

  get holdsSlot(): boolean {
    return this.decided.applied.some(({ rule }) => rule.leaseMs > 0);
  }

  /** Above 0 if a rule depends on the work that goes on after a hang-up: the longest lease, or the time to report a cost. */
  get hangUpWaitMs(): number {
    const waits = this.decided.applied.map(
      ({ rule }) => rule.leaseMs || (rule.definition.costHeader ? COST_WAIT_MS : 0),
    );
    return Math.max(0, ...waits);
  }

  /** A new object at each call. */
  headers(): HeaderFields {
    const fields: HeaderFields = {};
    const { results } = this.decided.verdict!;
    this.quotaHeaders.write(fields, this.isCancelled ? results.map(withoutCharge) : results);
    if (this.isCrossOrigin) expose(fields);
    return fields;
  }

  /** Only the first call counts. */
  finish(ending: Ending): void {
    if (!this.isFinished) finishRequest(this.decided, ending);
    this.isFinished = true;
  }

  /** In place of `finish`, for a request that was never served: it is charged nothing. */
  cancel(): void {
    if (this.isFinished) return;
    this.isFinished = this.isCancelled = true;
    cancelRequest(this.decided);
  }
}
