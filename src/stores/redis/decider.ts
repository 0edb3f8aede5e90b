import type { Address } from '../../core/address.ts';
import type { Check } from '../../core/check.ts';
import { UNAVAILABLE_RETRY_MS, Verdict } from '../../core/decision.ts';
import { counted, screen } from '../../core/screen.ts';
import type { Engine, Mode } from '../../core/store.ts';
import { hasStrikes, offenders } from '../../core/strikes.ts';
import type { Accounts } from './accounts.ts';
import { TAKE } from './job.ts';
import { Call, type Judge } from './call.ts';
import type { Connection } from './connection.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Failure } from './failure.ts';
import type { Mirror } from './mirror.ts';
import { ANSWERED, byLane, SplitCalls, UNAVAILABLE } from './split-call.ts';
import type { Striker } from './striker.ts';

/** Past this many unanswered calls more are refused: deciding them locally, with Redis up, would over-admit. */
const MAX_QUEUED = 1_000_000;

interface Parts {
  readonly connection: Connection;
  readonly dispatcher: Dispatcher;
  readonly accounts: Accounts;
  readonly mirror: Mirror;
  readonly striker: Striker;
}

/** The path of a decision: the lists, recent refusals, Redis or else the ledger, and the count towards a ban. */
export class Decider implements Judge {
  private readonly engine: Engine;
  private readonly parts: Parts;
  private readonly splitCalls: SplitCalls;

  constructor(engine: Engine, parts: Parts) {
    this.engine = engine;
    this.parts = parts;
    this.splitCalls = new SplitCalls(parts.dispatcher, parts.accounts);
  }

  decide(all: Check[], mode: Mode, address: Address | undefined, isFirstTry: boolean): Verdict | Promise<Verdict> {
    const { engine } = this;
    const { connection, dispatcher, accounts } = this.parts;
    let checks = all;
    if (engine.lists.entries.size > 0) {
      const now = engine.now();
      const ban = screen(engine.lists, all, address, now);
      if (ban) return new Verdict(engine, all, engine.trouble !== undefined).shut('banned', ban.until - now);
      checks = counted(all);
    }
    if (checks.length === 0) return new Verdict(engine, all, false);
    if (!accounts.refusals.isEmpty && engine.trouble === undefined && accounts.refusals.repeat(checks)) {
      return this.conclude(all, mode, false);
    }
    if (dispatcher.size >= MAX_QUEUED) return this.unavailable(all);
    if (accounts.backlog.size > 0) accounts.backlog.payFor(checks);

    const call = new Call(this, all, checks, mode, address, isFirstTry);
    if (connection.isCluster && checks.length > 1) {
      const parts = byLane(checks);
      if (parts.length > 1) return this.decideApart(call, parts);
    }
    const verdict = call.promise();
    dispatcher.submit(call);
    return verdict;
  }

  answered(call: Call, now: number): void {
    this.parts.accounts.noteAnswer(call.checks, call.verb === TAKE, now);
    call.resolve(this.conclude(call.all, call.mode, false));
  }

  /** One page of changes is read and the call is screened again, but only once, so that it keeps its deadline. */
  outdated(call: Call): void {
    const retry = (): Verdict | Promise<Verdict> => this.decide(call.all, call.mode, call.address, false);
    call.resolve(this.parts.mirror.readPage().then(retry, retry));
  }

  failed(call: Call, failure: Failure): void {
    if (call.checks.length > 1 && failure.isMigrating) {
      return call.resolve(
        this.decideApart(
          call,
          call.checks.map((check) => [check]),
        ),
      );
    }
    const isDecided = this.parts.accounts.decideLocally(call.checks, call.verb === TAKE, failure);
    call.resolve(isDecided ? this.conclude(call.all, call.mode, true) : this.unavailable(call.all));
  }

  private async decideApart(call: Call, parts: Check[][]): Promise<Verdict> {
    const outcome = await this.splitCalls.decide(parts, call.verb);
    return outcome === UNAVAILABLE
      ? this.unavailable(call.all)
      : this.conclude(call.all, call.mode, outcome !== ANSWERED);
  }

  private unavailable(all: Check[]): Verdict {
    return new Verdict(this.engine, all, true).shut('unavailable', UNAVAILABLE_RETRY_MS);
  }

  private conclude(checks: Check[], mode: Mode, isDegraded: boolean): Verdict | Promise<Verdict> {
    const verdict = new Verdict(this.engine, checks, isDegraded);
    return verdict.allowed || mode !== 'take' || !hasStrikes(checks) ? verdict : this.strike(verdict);
  }

  private strike(verdict: Verdict): Verdict | Promise<Verdict> {
    const counts = offenders(verdict.checks)
      .map((check) => this.parts.striker.strike(check, verdict))
      .filter((count) => count !== undefined);
    return counts.length > 0 && !this.parts.connection.isSlow ? Promise.all(counts).then(() => verdict) : verdict;
  }
}
