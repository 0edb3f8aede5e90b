import type { PolicyOptions } from '../http/options.ts';
import { type Answer, HttpPolicy } from '../http/policy.ts';
import type { RequestReader } from '../http/request.ts';
import { memoryStore } from '../index.ts';
import { LARGEST_MAX_KEYS } from '../options/store.ts';
import { readPolicy } from '../options/policy.ts';
import { endingOf, type LogEntry } from './log/entry.ts';
import type { Summary } from './log/reading.ts';
import { needsOf } from './needs.ts';
import type { Report } from './report.ts';
import { RuleReplay } from './rule-replay.ts';
import { Timelines } from './timeline.ts';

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
  private readonly policy: HttpPolicy<LogEntry>;
  private readonly rules: readonly RuleReplay[];
  /** Where trusted proxies name the client; undefined if none is trusted. */
  private readonly addressHeader: string | undefined;
  /** The rules that need more than every log has, and by rule whether the current line lacks it. */
  private readonly rulesWithNeeds: readonly number[];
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
    const definition = readPolicy(options);
    const rules = definition.rules.map((rule, index) => ({
      ...rule,
      skip: rule.skip || (needsOf(rule).length > 0 && (() => this.isLacking[index])),
      // No logged request has the cookie that this policy would have set.
      knownDevices: undefined,
    }));
    // A counter that is dropped early would change the result.
    const { engine } = memoryStore({ clock: () => this.now, maxKeys: LARGEST_MAX_KEYS });
    this.policy = new HttpPolicy(
      { ...definition, rules, body: undefined, overload: undefined },
      engine,
      entryReader,
      'nobody',
    );
    this.rules = this.policy.rules.map((rule) => new RuleReplay(rule, engine));
    this.rulesWithNeeds = this.rules.flatMap(({ needs }, index) => (needs.length > 0 ? [index] : []));
    this.timelines = new Timelines(1 + rules.length);
    this.addressHeader = definition.trustedProxies ? this.policy.clients.header : undefined;
    const headers = [this.addressHeader, ...this.rules.flatMap(({ needs }) => needs.map(({ header }) => header))];
    this.wanted = [...new Set(headers)].filter((header) => header !== undefined);

    this.policy.observers.push((rule, _key, result, ruleKey) => {
      if (!rule) return;
      this.timelines.count(1 + rule.index, this.rules[rule.index].count(result, ruleKey, this.entry!, this.now));
    });
  }

  /** Each request ends at once, with the response that was logged. */
  play(entry: LogEntry): void {
    const { policy, addressHeader } = this;
    this.advance(entry.time);
    this.requests++;
    this.entry = entry;
    for (const index of this.rulesWithNeeds) this.isLacking[index] = this.rules[index].lacks(entry);
    if (addressHeader && entry.headers[addressHeader] === undefined && policy.clients.trusts(entry.peer)) {
      this.fromProxies++;
    }
    const answer = policy.evaluate(entry) as Answer<LogEntry>;
    this.timelines.count(0, !answer.allowed);
    if (!answer.allowed) {
      this.refused++;
      this.refusedByReason[answer.reason] = (this.refusedByReason[answer.reason] ?? 0) + 1;
    } else if (answer.needsFinish) {
      answer.finish(endingOf(entry));
    }
  }

  report(reading: Summary): Report {
    const { requests, refused, late, fromProxies, refusedByReason, first, timelines } = this;
    return {
      requests,
      allowed: requests - refused,
      refused,
      unreadable: reading.unreadable,
      ambiguous: reading.ambiguous,
      late,
      fromProxies,
      bans: this.rules.reduce((sum, { bans }) => sum + bans, 0),
      from: first === undefined ? null : new Date(first).toISOString(),
      to: first === undefined ? null : new Date(this.now).toISOString(),
      refusedByReason,
      logs: reading.logs,
      firstUnreadable: reading.firstUnreadable,
      rules: this.rules.map((rule, index) => rule.report(requests, timelines.report(1 + index))),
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
