import { after } from '../../common/maybe-promise.ts';
import { withoutCharge } from '../../engine/check.ts';
import type { Decision } from '../../engine/verdict.ts';
import type { ModelCall } from '../../llm/model-call.ts';
import { ResponseTap } from '../../llm/response-tap.ts';
import type { Progress } from '../../overload/slots.ts';
import type { PolicyDecision } from '../../policy/decision.ts';
import { beginAnswer, cancelRequest, concludeLogins, type Ending, finishRequest } from '../../policy/ending.ts';
import { expose, type HeaderFields, type QuotaHeaders } from './headers.ts';

/** How long after a hang-up a handler is given to end, or to report its cost. */
const HANG_UP_WAIT_MS = 30_000;
const OVERLOAD_HANG_UP_WAIT_MS = 10_000;

/** A request that may go on. */
export class Admission {
  readonly allowed = true;
  /** Undefined if no rule applied. */
  readonly decision: Decision | undefined;
  /** Whether `finish` has to be called. */
  readonly needsFinish: boolean;
  isFinished = false;
  private isCancelled = false;
  private tap: ResponseTap | undefined;

  constructor(
    private readonly quotaHeaders: QuotaHeaders,
    private readonly decided: PolicyDecision,
    private readonly isCrossOrigin: boolean,
  ) {
    this.decision = decided.applied.length > 0 ? decided.verdict : undefined;
    this.needsFinish = decided.slot !== undefined;
    for (const { rule } of decided.applied) this.needsFinish ||= rule.needsResponse;
  }

  get holdsLease(): boolean {
    return this.decided.applied.some(({ rule }) => rule.leaseMs > 0);
  }

  /** Whether `answerBegan` and `withCookies` have to be called before the response's head is sent. */
  get needsHead(): boolean {
    return this.decided.applied.some(({ rule, key }) => key.login ?? (rule.definition.distinct && rule.needsResponse));
  }

  /** Whether `finish` needs the response's headers. */
  get readsHeaders(): boolean {
    return this.decided.applied.some(
      ({ rule }) => rule.definition.costHeader !== undefined || rule.definition.tokenLimits.length > 0,
    );
  }

  /** Set if the request runs a model, and a rule counts its tokens. */
  get modelCall(): ModelCall | undefined {
    return this.decided.applied.find(({ key }) => key.call)?.key.call;
  }

  /** Above 0 if a rule depends on the work that goes on after a hang-up: the longest lease, or the time to report a cost. */
  get hangUpWaitMs(): number {
    const waits = this.decided.applied.map(
      ({ rule }) => rule.leaseMs || (rule.definition.costHeader ? HANG_UP_WAIT_MS : 0),
    );
    return Math.max(this.decided.slot?.isHeld ? OVERLOAD_HANG_UP_WAIT_MS : 0, ...waits);
  }

  /** A new object at each call. */
  headers(): HeaderFields {
    const fields: HeaderFields = {};
    const { results } = this.decided.verdict!;
    this.quotaHeaders.write(fields, this.isCancelled ? results.map(withoutCharge) : results);
    if (this.isCrossOrigin) expose(fields);
    return fields;
  }

  /** Overload protection and `distinct` follow a request only until then, so that streams and slow readers do not count. */
  answerBegan(status: number): void {
    beginAnswer(this.decided, status);
  }

  /** From a response's `Set-Cookie` values, those to send. The same list unless a rule has `knownDevices`. */
  withCookies(status: number, cookies: readonly string[]): readonly string[] {
    return concludeLogins(this.decided, status, cookies);
  }

  /** Lets overload protection see whether the request is still uploading, or is already being answered. */
  watch(progress: Progress): void {
    if (this.decided.slot?.isHeld) this.decided.slot.progress = progress;
  }

  /** Where to copy the response's body to. Undefined unless a rule has to read it. */
  tapWith(header: (name: string) => unknown): ResponseTap | undefined {
    return (this.tap = this.modelCall && new ResponseTap(header));
  }

  /** Only the first call counts. */
  finish(ending: Ending): void {
    if (this.isFinished) return;
    this.isFinished = true;
    if (this.tap) void after(this.tap.end(), (answer) => finishRequest(this.decided, { ...ending, answer }));
    else finishRequest(this.decided, ending);
  }

  /** In place of `finish`, for a request that was never served: it is charged nothing. */
  cancel(): void {
    if (this.isFinished) return;
    this.isFinished = this.isCancelled = true;
    cancelRequest(this.decided);
  }
}
