import { randomBytes, randomInt } from 'node:crypto';
import { hostname } from 'node:os';
import * as layout from './pages.ts';
import type { Engine } from '../../engine/engine.ts';
import { IDLE_ROUND_MS } from '../../engine/outage/activity.ts';
import type { PageUpdate } from '../../engine/page-store.ts';
import type { AdmissionControl } from '../../overload/admission-control.ts';
import type { Policy } from '../../policy/policy.ts';
import { TopClients } from './heavy-hitters.ts';
import { type Increment, Outbox } from './outbox.ts';
import { RuleSet } from './rule-set.ts';

const PERIOD_MS = 1000;
const PRESENCE_TTL_MS = 2 * layout.MINUTE_MS;

function loadRecordOf(control: AdmissionControl): layout.LoadRecord {
  const { limit, shed: _, ...status } = control.status();
  return { ...status, limit: limit < Infinity ? limit : undefined, isShadow: control.settings.isShadow };
}

/** Leaves one process's statistics in the store's pages once a second, and seldom while it is idle. It never throws or keeps the process alive. */
export class Reporter {
  readonly clients = new TopClients();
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
  private minute = 0;
  private lastTrouble: layout.InstanceRecord['lastTrouble'];
  private timer: NodeJS.Timeout;
  private sending: Promise<void> | undefined;

  constructor(private readonly engine: Engine) {
    this.outbox = new Outbox(engine, this.id);
    engine.remote?.latencyObservers.add((ms) => {
      this.trips.count++;
      this.trips.totalMs += ms;
    });
    engine.closers.add(() => this.close());
    // At once, so that operators' commands know the rules as soon as the application is up.
    this.timer = setTimeout(() => this.tick()).unref();
  }

  /** The same object for a name every time. It is set back to zero with each report. */
  countsOf(rule: string): layout.Counts {
    if (!this.counts.has(rule)) this.counts.set(rule, { allowed: 0, refused: 0, banned: 0, shadow: 0 });
    return this.counts.get(rule)!;
  }

  private tick(): void {
    let delayMs = PERIOD_MS;
    try {
      const now = this.engine.now();
      delayMs = PERIOD_MS * 1.5 - ((now - this.phaseMs + PERIOD_MS * 1.5) % PERIOD_MS);
      const rates = this.collect(now);
      const clients = this.collectClients(now);
      if (this.engine.outageReason !== undefined) this.lastTrouble = { at: now, cause: this.engine.outageReason };
      if (!this.sending && this.isDue())
        this.sending = this.send(now, rates, clients).finally(() => (this.sending = undefined));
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
    const bucket = layout.bucketOf(now - PERIOD_MS);
    const increments: Increment[] = [];
    for (const [rule, counts] of this.counts) {
      layout.OUTCOMES.forEach((name, outcome) => {
        if (counts[name] > 0) increments.push([bucket, layout.trafficField(outcome, rule), counts[name]]);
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

  /** The clients of a minute are written over and over, and are counted anew after the first report of the next. */
  private collectClients(now: number): PageUpdate[] {
    if (Math.abs(layout.minuteOf(now) - this.minute) > 1) this.minute = layout.minuteOf(now);
    const page = layout.clientsPage(this.minute);
    const records = this.clients.collect();
    if (layout.minuteOf(now) > this.minute) {
      this.minute = layout.minuteOf(now);
      this.clients.clear();
    }
    return records.length > 0 ? [{ page, ttlMs: layout.PAGE_TTL_MS, set: { [this.id]: JSON.stringify(records) } }] : [];
  }

  private async send(now: number, rates: ReturnType<Reporter['collect']>, clients: PageUpdate[]): Promise<void> {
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
        ...clients,
        { page: layout.instancesPage(layout.minuteOf(now)), ttlMs: PRESENCE_TTL_MS, set },
      ]);
      await this.outbox.send();
    } catch {
      // The store reports its own outages. It may come back empty.
      this.ruleSet.renew();
    }
  }

  /** Sends the last counts, and takes the instance off the list so that it does not show as lost. */
  private async close(): Promise<void> {
    clearTimeout(this.timer);
    await this.sending;
    const now = this.engine.now();
    this.collect(now);
    const removals = [layout.minuteOf(now), layout.minuteOf(now) - 1].map((minute) => ({
      page: layout.instancesPage(minute),
      ttlMs: PRESENCE_TTL_MS,
      remove: [this.id],
    }));
    await this.engine.pages.write([...this.ruleSet.updates(now), ...this.collectClients(now), ...removals]);
    await this.outbox.send();
  }
}
