import type { Check } from '../core/check.ts';
import type { Decision, Verdict } from '../core/decision.ts';
import { releaseChecks, settleChecks } from '../core/settlement.ts';
import type { Engine } from '../core/store.ts';
import { type Ending, finalCost } from './ending.ts';
import { expose, type HeaderFields, type QuotaHeaders } from './headers.ts';
import type { Charge } from './rule.ts';

/** What an outcome needs of its policy. */
export interface Setting {
  readonly engine: Engine;
  readonly quotaHeaders: QuotaHeaders;
}

/** How long after a hang-up a handler is given to report its cost. */
const COST_WAIT_MS = 30_000;

/** Refunds and releases never reject: a store keeps them until it is back. */
export function cancel(engine: Engine, checks: readonly Check[]): void {
  void settleChecks(engine, checks, () => 0);
  void releaseChecks(engine, checks);
}

/** A request that may go on. */
export class Admission<Req> {
  readonly allowed = true;
  /** Undefined if no rule applied. */
  readonly decision: Decision | undefined;
  /** Whether `finish` has to be called. */
  readonly needsFinish: boolean;
  private readonly setting: Setting;
  private readonly charges: readonly Charge<Req>[];
  private readonly checks: readonly Check[];
  private readonly isCrossOrigin: boolean;
  private isFinished = false;

  /** `charges` includes those of shadow rules; the verdict is that of the others. */
  constructor(setting: Setting, charges: readonly Charge<Req>[], verdict: Verdict | undefined, isCrossOrigin: boolean) {
    this.setting = setting;
    this.charges = charges;
    this.checks = verdict?.checks ?? [];
    this.isCrossOrigin = isCrossOrigin;
    this.decision = charges.length > 0 ? verdict : undefined;
    this.needsFinish = charges.some(({ rule }) => rule.needsResponse);
  }

  get holdsSlot(): boolean {
    return this.charges.some(({ rule }) => rule.leaseMs > 0);
  }

  /** How long to wait for the handler after a hang-up, where nothing tells whether it is still at work. */
  get patienceMs(): number {
    return Math.max(0, ...this.charges.map(({ rule }) => rule.leaseMs || (rule.costHeader ? COST_WAIT_MS : 0)));
  }

  /** A new object at each call. */
  headers(): HeaderFields {
    const fields: HeaderFields = {};
    const { checks } = this;
    this.setting.quotaHeaders.write(fields, checks.some(isExempt) ? checks.filter((check) => !check.exempt) : checks);
    if (this.isCrossOrigin) expose(fields);
    return fields;
  }

  /** Applies `countStatuses` and `costHeader`, and releases concurrency slots. Only the first call counts. */
  finish(ending: Ending): void {
    if (this.isFinished) return;
    this.isFinished = true;
    const { engine } = this.setting;
    for (const { rule, checks, estimated } of this.charges) {
      if (!rule.needsResponse) continue;
      void settleChecks(engine, checks, (check) => finalCost(rule, check, estimated.includes(check), ending));
      void releaseChecks(engine, checks);
    }
  }
}

function isExempt(check: Check): boolean {
  return check.exempt;
}
