import { createPolicy } from '../adapters/shared/mount.ts';
import type { PolicyOptions, PolicyRuleOptions } from '../http/options.ts';
import type { Outcome, Policy } from '../http/policy.ts';
import type { RequestReader } from '../http/reader.ts';
import { memoryStore } from '../index.ts';
import { endingOf, type LogEntry } from './log/entry.ts';
import type { Summary } from './log/reading.ts';
import { needsOf } from './needs.ts';
import type { Report } from './report.ts';
import { RuleTally } from './rule-tally.ts';
import { Timelines } from './timeline.ts';

/** As many as a memory store can hold, because a counter that is dropped early changes the result. */
const MAX_KEYS = 8_000_000;

const entryReader: RequestReader<LogEntry> = {
  method: ({ method }) => method,
  target: ({ target }) => target,
  peer: ({ peer }) => peer,
  header: ({ headers }, name) => headers[name]?.replaceAll('\n', name === 'cookie' ? '; ' : ', ') || undefined,
  repeats: ({ headers }, name) => headers[name]?.includes('\n') === true,
};

/** The real policy on a memory store whose clock is the log's, and the count of what it does. */
export class Simulation {
  /** The headers that the policy reads. */
  readonly wanted: readonly string[];
  requests = 0;
  late = 0;
  private readonly policy: Policy<LogEntry>;
  private readonly tallies: readonly RuleTally[];
  /** Where trusted proxies name the client; undefined if none is trusted. */
  private readonly addressHeader: string | undefined;
  /** The rules that need more than every log has, and by rule whether the current line lacks it. */
  private readonly needy: readonly number[];
  private readonly isLacking: boolean[] = [];
  /** Series 0 is the whole policy's; the rules follow. */
  private readonly timelines: Timelines;
  private readonly refusedByReason: Report['refusedByReason'] = {};
  private refused = 0;
  private fromProxies = 0;
  private first: number | undefined;
  private now = 0;
  private entry: LogEntry | undefined;

  /** `options` come from a config file, so none of them is a function. */
  constructor(options: PolicyOptions<LogEntry>) {
    const rules = createPolicy(options, entryReader).rules.map((rule): PolicyRuleOptions<LogEntry> => {
      if (rule.options.skip || needsOf(rule).length === 0) return rule.options;
      return { ...rule.options, skip: () => this.isLacking[rule.index] };
    });
    const { trustedProxies, addressHeader, ipv6Prefix, allow, deny } = options;
    const store = memoryStore({ clock: () => this.now, maxKeys: MAX_KEYS });
    this.policy = createPolicy({ store, rules, trustedProxies, addressHeader, ipv6Prefix, allow, deny }, entryReader);
    this.tallies = this.policy.rules.map((rule) => new RuleTally(rule, store.engine));
    this.needy = this.tallies.flatMap(({ needs }, index) => (needs.length > 0 ? [index] : []));
    this.timelines = new Timelines(1 + rules.length);
    this.addressHeader = trustedProxies?.length ? this.policy.clients.header : undefined;
    const headers = [this.addressHeader, ...this.tallies.flatMap(({ needs }) => needs.map(({ header }) => header))];
    this.wanted = [...new Set(headers)].filter((header) => header !== undefined);

    this.policy.observers.push((rule, key, result, checks) => {
      if (!rule) return;
      this.timelines.count(1 + rule.index, this.tallies[rule.index].hear(key, result, checks, this.entry!, this.now));
    });
  }

  /** Each request ends at once, with the response that was logged. */
  play(entry: LogEntry): void {
    const { policy, addressHeader } = this;
    this.advance(entry.time);
    this.requests++;
    this.entry = entry;
    for (const index of this.needy) this.isLacking[index] = this.tallies[index].lacks(entry);
    if (addressHeader && entry.headers[addressHeader] === undefined && policy.clients.trusts(entry.peer)) {
      this.fromProxies++;
    }
    const outcome = policy.evaluate(entry) as Outcome<LogEntry>;
    this.timelines.count(0, !outcome.allowed);
    if (!outcome.allowed) {
      this.refused++;
      this.refusedByReason[outcome.reason] = (this.refusedByReason[outcome.reason] ?? 0) + 1;
    } else if (outcome.needsFinish) {
      outcome.finish(endingOf(entry));
    }
  }

  report(reading: Summary): Report {
    const { requests, refused, late, fromProxies, refusedByReason, first, timelines } = this;
    return {
      requests,
      allowed: requests - refused,
      refused,
      unreadable: reading.unreadable,
      late,
      fromProxies,
      bans: this.tallies.reduce((sum, { bans }) => sum + bans, 0),
      from: first === undefined ? null : new Date(first).toISOString(),
      to: first === undefined ? null : new Date(this.now).toISOString(),
      refusedByReason,
      logs: reading.logs,
      firstUnreadable: reading.firstUnreadable,
      rules: this.tallies.map((tally, index) => tally.report(requests, timelines.report(1 + index))),
      timeline: timelines.report(0),
    };
  }

  private advance(time: number): void {
    if (time < this.now) {
      this.late++;
    } else if (time > this.now || this.first === undefined) {
      this.first ??= time;
      this.now = time;
      this.timelines.advance(time);
    }
  }
}
