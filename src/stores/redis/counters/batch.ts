import type { Command } from 'ioredis';
import { periodAround } from '../../../algorithms/calendar.ts';
import type { Check } from '../../../engine/check.ts';
import type { RedisRequest, Script } from '../connection/command.ts';
import type { Connection } from '../connection/connection.ts';
import { EncodedCommand } from '../connection/ioredis-internals.ts';
import type { Job } from './job.ts';
import { countersScript, LUA_ALGORITHMS } from './script.ts';

/** The verbs of counters.lua. */
export const PEEK = 0;
export const TAKE = 1;
export const VERBS = { charge: 2, refund: 3, reset: 4, restore: 5 };

/** Its kinds of run. */
const [NEXT_KEYS, SAME_KEY, FIRST_TRIAL, TRIAL, AFTER_TRIAL] = [0, 1, 2, 3, 4];

/** How many of the latest sets of terms are searched for one that can be used again. */
const TERMS_SEARCHED = 8;
const RUN_BYTES = 6;
const NO_CEILING = 2 ** 53;

/** Keys outlive their use by this much. An injected clock may run slower than Redis's, which expires them. */
const GRACE_MS = 1000;
const INJECTED_GRACE_MS = 60_000;

interface CheckRun {
  kind: number;
  readonly terms: number;
  readonly key: number;
  length: number;
}

const BULK_STARTS = Array.from({ length: 256 }, (_, length) => `\r\n$${length}\r\n`);

/** Ends the previous argument and starts one of ASCII text. */
function bulk(text: string): string {
  return (BULK_STARTS[text.length] ?? `\r\n$${text.length}\r\n`) + text;
}

/** Jobs as one call of counters.lua, whose header describes the encoding. */
export class Batch implements RedisRequest {
  readonly script: Script;
  weight = 0;
  private readonly now: number;
  private readonly hasResets: boolean;
  private readonly terms: number[][] = [];
  /** The last decision's check and verb, whose terms the next is likely to share. */
  private last: { check: Check; verb: number; terms: number } | undefined = undefined;
  /** The latest counter of each client key. Counters are numbered from 1, and those of one key are chained. */
  private readonly counters = new Map<string, number>();
  private readonly limitOf: string[] = [''];
  private readonly earlierOf: number[] = [0];
  private readonly runs: CheckRun[] = [];
  /** The run that the next lone check may join. */
  private lastRun: CheckRun | undefined = undefined;
  private keys = '';
  private keyCount = 0;
  private algorithmBits = 0;

  constructor(
    jobs: readonly Job[],
    private readonly connection: Pick<Connection, 'keyspace' | 'clock' | 'timeoutMs'>,
    shard: number,
    readonly startedAt: number,
    private readonly listsVersion: string | undefined,
  ) {
    // Exact if the clock is injected, and otherwise near enough to choose calendar periods.
    this.now = connection.clock.timeAt(performance.now());
    let hasResets = false;
    for (const job of jobs) {
      if (job.checks.length === 1) this.addAlone(job, job.checks[0]);
      else this.addTogether(job);
      this.weight += job.checks.length;
      hasResets ||= job.adjustment !== undefined && concernsResets(job);
    }
    this.hasResets = hasResets;
    if (hasResets) this.addKey(connection.keyspace.named(shard, 'resets'));
    if (listsVersion !== undefined) this.addKey(connection.keyspace.entries);
    this.script = countersScript(this.algorithmBits);
  }

  command(isCached: boolean): Command {
    const { runs, listsVersion, script } = this;
    const { clock, timeoutMs } = this.connection;
    const header = clock.injected
      ? [this.now, INJECTED_GRACE_MS, this.now]
      : [-1, GRACE_MS, clock.timeAt(performance.now()) + timeoutMs];
    const doubles = header.concat(+this.hasResets, ...this.terms);
    const name = isCached ? 'evalsha' : 'eval';
    const start = `*${this.keyCount + (listsVersion === undefined ? 5 : 6)}${bulk(name)}${bulk(isCached ? script.sha : script.source)}`;
    const beforeDoubles = `${start}${bulk(`${this.keyCount}`)}${this.keys}\r\n$${doubles.length * 8}\r\n`;
    const beforeRuns = `\r\n$${runs.length * RUN_BYTES}\r\n`;
    const end = `${listsVersion === undefined ? '' : bulk(listsVersion)}\r\n`;

    const size = beforeDoubles.length + doubles.length * 8 + beforeRuns.length + runs.length * RUN_BYTES + end.length;
    const bytes = Buffer.allocUnsafe(size);
    let at = bytes.write(beforeDoubles, 'latin1');
    for (const double of doubles) at = bytes.writeDoubleLE(double, at);
    at += bytes.write(beforeRuns, at, 'latin1');
    for (const { kind, terms, key, length } of runs) {
      bytes[at] = kind;
      bytes.writeUInt16LE(terms, at + 1);
      bytes.writeUInt16LE(key, at + 3);
      bytes[at + 5] = length;
      at += RUN_BYTES;
    }
    bytes.write(end, at, 'latin1');
    return new EncodedCommand(name, bytes);
  }

  private addAlone(job: Job, check: Check): void {
    const terms = this.termsOf(job, check);
    const key = this.keyOf(check);
    const last = this.lastRun;
    const isAlike = last?.terms === terms;
    if (isAlike && last.kind === NEXT_KEYS && key === last.key + last.length) {
      last.length++;
    } else if (
      isAlike &&
      key === last.key &&
      (last.kind === SAME_KEY || last.length === 1) &&
      isMergeable(job, check)
    ) {
      last.kind = SAME_KEY;
      last.length++;
    } else {
      this.runs.push((this.lastRun = { kind: NEXT_KEYS, terms, key, length: 1 }));
    }
  }

  private addTogether(job: Job): void {
    const parts = job.checks.map((check) => {
      return { kind: AFTER_TRIAL, terms: this.termsOf(job, check), key: this.keyOf(check), length: 1 };
    });
    parts.forEach(({ terms, key }, at) =>
      this.runs.push({ kind: at === 0 ? FIRST_TRIAL : TRIAL, terms, key, length: 1 }),
    );
    this.runs.push(...parts);
    this.lastRun = undefined;
  }

  private keyOf(check: Check): number {
    const latest = this.counters.get(check.key) ?? 0;
    for (let key = latest; key > 0; key = this.earlierOf[key]) if (this.limitOf[key] === check.limit.id) return key;
    this.limitOf.push(check.limit.id);
    this.earlierOf.push(latest);
    this.counters.set(check.key, this.addKey(this.connection.keyspace.counter(check)));
    return this.keyCount;
  }

  private addKey(name: string): number {
    this.keys += bulk(name);
    return ++this.keyCount;
  }

  /** The number, from 1, of the check's set of terms. Limits that differ only in name share one. */
  private termsOf(job: Job, check: Check): number {
    const { last } = this;
    const isPlain = !job.adjustment && !check.lease && check.value === 0;
    if (isPlain && last?.verb === job.verb && hasSameTerms(check, last.check)) return last.terms;
    const terms = this.include(termsFor(job, check, this.now));
    if (isPlain) this.last = { check, verb: job.verb, terms };
    return terms;
  }

  private include(wanted: number[]): number {
    const { terms } = this;
    for (let at = terms.length - 1; at >= Math.max(0, terms.length - TERMS_SEARCHED); at--) {
      if (terms[at].every((value, index) => value === wanted[index])) return at + 1;
    }
    this.algorithmBits |= 1 << wanted[1];
    return terms.push(wanted);
  }
}

/** In the order in which counters.lua reads them. */
function termsFor({ verb, adjustment }: Job, check: Check, now: number): number[] {
  const { limit, lease, calendar, value, isReservation } = check;
  const periods = calendar ? periodAround(calendar, now) : [0, value, +(value > 0 && isReservation)];
  return [
    verb,
    LUA_ALGORITHMS[limit.algorithm],
    Math.min(limit.windowMs, lease?.holdMs ?? Infinity),
    check.count,
    verb === VERBS.restore ? (adjustment!.ceiling ?? NO_CEILING) : check.capacity,
    adjustment ? adjustment.amount : check.cost,
    lease ? lease.id : (adjustment?.chargeId ?? 0),
    adjustment?.chargedAt ?? periods[0],
    periods[1],
    periods[2],
  ];
}

/** Whether the job writes the list of recent resets, or has to read it. */
function concernsResets({ verb, checks, needsOneKey }: Job): boolean {
  return (verb === VERBS.reset || verb === VERBS.refund) && !checks[0].lease && !needsOneKey;
}

/** Redis charges a run on one key at one go, but a log keeps a member for each admission, and a set for each value. */
function isMergeable({ verb }: Job, { limit }: Check): boolean {
  return verb === TAKE && limit.algorithm !== 'sliding-log' && limit.algorithm !== 'distinct';
}

function hasSameTerms(check: Check, other: Check): boolean {
  const { limit } = check;
  const its = other.limit;
  const isSameLimit = limit === its || (limit.algorithm === its.algorithm && limit.windowMs === its.windowMs);
  return (
    isSameLimit &&
    check.cost === other.cost &&
    check.count === other.count &&
    check.capacity === other.capacity &&
    check.calendar === other.calendar
  );
}
