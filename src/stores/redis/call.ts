import type { Address } from '../../core/address.ts';
import type { Check } from '../../core/check.ts';
import type { Verdict } from '../../core/decision.ts';
import type { Mode } from '../../core/store.ts';
import { type Job, LOOK, TAKE } from './job.ts';
import type { Failure } from './failure.ts';

/** What becomes of a call once Redis has answered it or failed to. */
export interface Judge {
  answered(call: Call, now: number): void;
  outdated(call: Call): void;
  failed(call: Call, failure: Failure): void;
}

type Resolve = (verdict: Verdict | Promise<Verdict>) => void;

/** One executor for all promises spares each decision a closure. */
let lastResolve: Resolve = () => {};
function keepResolve(resolve: Resolve): void {
  lastResolve = resolve;
}

/** A decision on its way through Redis. */
export class Call implements Job {
  readonly verb: number;
  readonly change: undefined;
  /** Those to count; `all` has the exempt ones too. */
  readonly checks: Check[];
  readonly all: Check[];
  readonly mode: Mode;
  readonly address: Address | undefined;
  readonly mayBeOutdated: boolean;
  resolve: Resolve = lastResolve;
  private readonly judge: Judge;

  constructor(
    judge: Judge,
    all: Check[],
    checks: Check[],
    mode: Mode,
    address: Address | undefined,
    isFirstTry: boolean,
  ) {
    this.verb = mode === 'peek' ? LOOK : TAKE;
    this.checks = checks;
    this.all = all;
    this.mode = mode;
    this.address = address;
    this.mayBeOutdated = isFirstTry;
    this.judge = judge;
  }

  promise(): Promise<Verdict> {
    const promise = new Promise(keepResolve);
    this.resolve = lastResolve;
    return promise;
  }

  answered(now: number): void {
    this.judge.answered(this, now);
  }

  outdated(): void {
    this.judge.outdated(this);
  }

  failed(failure: Failure): void {
    this.judge.failed(this, failure);
  }
}
