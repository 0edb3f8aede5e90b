import { randomBytes, randomInt } from 'node:crypto';
import { hostname } from 'node:os';
import * as layout from './pages.ts';
import type { Engine } from '../../engine/engine.ts';
import type { LimiterObserver } from '../../engine/limiter-observers.ts';
import { IDLE_ROUND_MS } from '../../engine/outage/activity.ts';
import type { Rule } from '../../engine/rule.ts';
import type { Verdict } from '../../engine/verdict.ts';
import type { AdmissionControl } from '../../overload/admission-control.ts';
import type { Policy } from '../../policy/policy.ts';
import { type HistoryRecorder, recordHistory } from '../history/recorder.ts';
import { limiterRefusal, type Refusal } from '../refusal.ts';
import { ClientReports } from './client-reports.ts';
import { type Increment, Outbox } from './outbox.ts';
import { RuleSet } from './rule-set.ts';

const PERIOD_MS = 1000;
const PRESENCE_TTL_MS = 2 * layout.MINUTE_MS;

const reporters = new WeakMap<Engine, Reporter>();

/** All policies and limiters on a store object report as one instance. Undefined if telemetry is off. */
export function reporterOf(engine: Engine): Reporter | undefined {
  const history = recordHistory(engine);
  if (history && !reporters.has(engine)) reporters.set(engine, new Reporter(engine, history));
  return reporters.get(engine);
}

function loadRecordOf(control: AdmissionControl): layout.LoadRecord {
  const { limit, shed: _, ...status } = control.status();
  return { ...status, limit: limit < Infinity ? limit : undefined, isShadow: control.settings.isShadow };
}

/** Leaves one process's statistics in the store's pages once a second, and seldom while it is idle. It never throws or keeps the process alive. */
export class Reporter {
  readonly clients: ClientReports;
  /** Of the policies that have overload protection. */
  readonly admissionControls = new Map<Policy, AdmissionControl>();
  readonly ruleSet = new RuleSet();
  private readonly id = randomBytes(8).toString('base64url');
  /** Reports keep their place in the second, so that each bucket gets as many; instances differ in that place. */
  private readonly phaseMs = randomInt(50, 600);
  private readonly counts = new Map<string, layout.Counts>();
  private readonly outbox: Outbox;
  private readonly trips = { count: 0, totalMs: 0 };
  private readonly host = hostname();
  private readonly startedAt = performance.now();
  private collectedAt = this.startedAt;
  /** When the counts that have not been collected began, by the store's clock. */
  private periodStart: number | undefined;
  private lastTrouble: layout.InstanceRecord['lastTrouble'];
  private timer: NodeJS.Timeout;
  private sending: Promise<void> | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly history: HistoryRecorder,
  ) {
    this.clients = new ClientReports(this.id);
    engine.limiterObservers.watch((rule) => this.observerOf(rule));
    this.outbox = new Outbox(engine, this.id);
    engine.remote?.latencyObservers.add((ms) => {
      this.trips.count++;
      this.trips.totalMs += ms;
    });
    engine.lastReports.add(() => this.close());
    // At once, so that operators' commands know the rules as soon as the application is up.
    this.timer = setTimeout(() => this.tick()).unref();
  }

  /** The same object for a name every time. It is set back to zero with each report. */
  countsOf(rule: string): layout.Counts {
    if (!this.counts.has(rule)) this.counts.set(rule, { allowed: 0, refused: 0, banned: 0, shadow: 0 });
    return this.counts.get(rule)!;
  }

  readonly countRefusal = (refusal: Refusal): void => {
    const { refused } = this.clients.enforced;
    if (refused.isDue())
      refused.sample(layout.clientGroup(refusal.rule ?? layout.NO_RULE, refusal.isByAddress), refusal.key);
    this.history.refusals.count(refusal);
  };

  /** A limiter's call counts as a request. */
  private observerOf(rule: Rule): LimiterObserver {
    const [counts, requests] = [this.countsOf(rule.name), this.countsOf(layout.NO_RULE)];
    const { admitted } = this.clients.enforced;
    return (decision, key) => {
      if (decision.allowed) {
        counts.allowed++;
        requests.allowed++;
        if (admitted.isDue()) admitted.sample(rule.name, key);
        return;
      }
      const outcome = layout.outcomeOf(decision.reason);
      counts[outcome]++;
      requests[outcome]++;
      this.countRefusal(limiterRefusal(rule, decision as Verdict));
    };
  }

  private tick(): void {
    let delayMs = PERIOD_MS;
    try {
      const now = this.engine.now();
      delayMs = PERIOD_MS * 1.5 - ((now - this.phaseMs + PERIOD_MS * 1.5) % PERIOD_MS);
      const rates = this.collect(now);
      this.history.collectRefusals();
      if (this.engine.outageReason !== undefined) this.lastTrouble = { at: now, cause: this.engine.outageReason };
      if (!this.sending && this.isDue()) this.sending = this.send(now, rates).finally(() => (this.sending = undefined));
    } catch {
      // Only an injected clock can throw, and decisions will show that to its owner.
    }
    this.timer = setTimeout(() => this.tick(), delayMs).unref();
  }

  private isDue(): boolean {
    const activity = this.engine.remote?.activity;
    if (this.ruleSet.hasChanged || !this.outbox.isEmpty) activity?.wake();
    return activity?.permits('report') ?? true;
  }

  /** Moves the counts to the outbox, and gives the rates since the last time. */
  private collect(now: number): Pick<layout.InstanceRecord, 'requestsPerSecond' | 'latencyMs'> {
    const { allowed, refused, banned } = this.countsOf(layout.NO_RULE);
    // Counts and clients are put down to the same moment, so that they agree in any range.
    const at = this.periodStart ?? now;
    this.periodStart = now;
    if (this.outbox.isEmpty && !this.sending) this.clients.closeEnded();
    this.clients.collect(layout.minuteOf(at), layout.minuteOf(now));
    this.outbox.forgetBefore(this.clients.firstOpenMinute);
    const increments: Increment[] = [];
    for (const [rule, counts] of this.counts) {
      layout.OUTCOMES.forEach((name, outcome) => {
        if (counts[name] > 0) increments.push([at, layout.trafficField(outcome, rule), counts[name]]);
        counts[name] = 0;
      });
    }
    this.outbox.add(increments);

    const elapsedMs = Math.max(PERIOD_MS, performance.now() - this.collectedAt);
    const { count, totalMs } = this.trips;
    this.collectedAt = performance.now();
    this.trips.count = this.trips.totalMs = 0;
    return {
      requestsPerSecond: Math.round((1000 * (allowed + refused + banned)) / elapsedMs),
      latencyMs: count > 0 ? Math.round((100 * totalMs) / count) / 100 : undefined,
    };
  }

  private async send(now: number, rates: ReturnType<Reporter['collect']>): Promise<void> {
    const rules = this.ruleSet.updates(now);
    const isBusy = rates.requestsPerSecond > 0 || !this.engine.remote;
    const record: layout.InstanceRecord = {
      host: this.host,
      pid: process.pid,
      startedAt: Math.round(now - (performance.now() - this.startedAt)),
      seenAt: now,
      ...rates,
      nextReportMs: isBusy ? undefined : IDLE_ROUND_MS,
      lastTrouble: this.lastTrouble,
      overload: this.admissionControls.size > 0 ? [...this.admissionControls.values()].map(loadRecordOf) : undefined,
      ruleSet: this.ruleSet.id,
    };
    const set = { [this.id]: JSON.stringify(record) };
    try {
      await this.engine.pages.write([
        ...rules,
        { page: layout.instancesPage(layout.minuteOf(now)), ttlMs: PRESENCE_TTL_MS, set },
        { page: layout.lastSeenPage(now), ttlMs: layout.LOST_MS, set },
      ]);
      await this.sendCounts();
    } catch {
      // The store reports its own outages. It may come back empty.
      this.ruleSet.renew();
    }
  }

  private async sendCounts(): Promise<void> {
    if (this.outbox.isEmpty) return;
    if (await this.outbox.findLoss()) {
      this.clients.forgetClosed();
      this.ruleSet.renew();
    }
    // Late counts make readers look again, so the clients have to be there first.
    const [updates, onStored] = this.clients.updates();
    const { waitingCount } = this.outbox;
    await this.engine.pages.write(updates);
    await this.outbox.send(waitingCount);
    onStored();
  }

  /** Sends the last counts, and takes the instance off the list so that it does not show as lost. */
  private async close(): Promise<void> {
    clearTimeout(this.timer);
    await this.sending;
    const now = this.engine.now();
    this.collect(now);
    const remove = [this.id];
    const minutes = [layout.minuteOf(now), layout.minuteOf(now) - 1];
    await this.engine.pages.write([
      ...this.ruleSet.updates(now),
      ...minutes.map((minute) => ({ page: layout.instancesPage(minute), ttlMs: PRESENCE_TTL_MS, remove })),
      ...[now, now - layout.LOST_MS].map((at) => ({ page: layout.lastSeenPage(at), ttlMs: layout.LOST_MS, remove })),
    ]);
    await this.sendCounts();
  }
}
