import type { Command } from 'ioredis';
import { periodAround } from '../../../algorithms/calendar.ts';
import type { Check } from '../../../engine/check.ts';
import type { RedisRequest, Script } from '../connection/command.ts';
import type { Connection } from '../connection/connection.ts';
import { EncodedCommand } from '../connection/ioredis-internals.ts';
import type { Job } from './job.ts';
import { Runs } from './runs.ts';
import { countersScript, LUA_ALGORITHMS } from './script.ts';

/** The verbs of counters.lua. */
export const PEEK = 0;
export const TAKE = 1;
export const VERBS = { charge: 2, refund: 3, reset: 4, restore: 5 };

/** How many of the latest sets of terms are searched for one that can be used again. */
const TERMS_SEARCHED = 8;
const NO_CEILING = 2 ** 53;

/** Keys outlive their use by this much. An injected clock may run slower than Redis's, which expires them. */
const GRACE_MS = 1000;
const INJECTED_GRACE_MS = 60_000;

const BULK_STARTS = Array.from({ length: 256 }, (_, length) => `\r\n$${length}\r\n`);

/** Ends the previous argument and starts one of this length. */
function bulkStart(length: number): string {
  return BULK_STARTS[length] ?? `\r\n$${length}\r\n`;
}

/** An argument of ASCII text. */
function bulk(text: string): string {
  return bulkStart(text.length) + text;
}

/** For a few characters this is quicker than `write`. Returns the offset after them. */
function writeShort(bytes: Buffer, text: string, start: number): number {
  for (let index = 0; index < text.length; index++) bytes[start + index] = text.charCodeAt(index);
  return start + text.length;
}

function writeDoubles(view: DataView, doubles: readonly number[], start: number): number {
  for (let index = 0; index < doubles.length; index++) view.setFloat64(start + 8 * index, doubles[index], true);
  return start + 8 * doubles.length;
}

/** Jobs as one call of counters.lua, whose header describes the encoding. */
export class Batch implements RedisRequest {
  readonly script: Script;
  readonly runs = new Runs();
  weight = 0;
  /** Set once the batch has failed. */
  onLateReply: ((reply: unknown) => void) | undefined = undefined;
  private readonly now: number;
  private readonly hasResets: boolean;
  private readonly terms: number[][] = [];
  /** For each set of terms that decisions may share, the check and the verb that it was made for. */
  private readonly shared: { check: Check; verb: number; terms: number }[] = [];
  /** The latest counter of each client key. Counters are numbered from 1, and those of one key are chained. */
  private readonly counters = new Map<string, number>();
  private readonly limitOf: string[] = [''];
  private readonly earlierOf: number[] = [0];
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
      for (const check of job.checks) this.runs.addCheck(this.termsOf(job, check), this.keyOf(check));
      this.runs.endCall(job.checks.every(isQuick));
      this.weight += job.checks.length;
      hasResets ||= job.adjustment !== undefined && concernsResets(job);
    }
    this.runs.endGroup();
    this.hasResets = hasResets;
    if (hasResets) this.addKey(connection.keyspace.named(shard, 'resets'));
    if (listsVersion !== undefined) this.addKey(connection.keyspace.entries);
    this.script = countersScript(this.algorithmBits);
  }

  command(isCached: boolean): Command {
    const { runs, terms, listsVersion, script } = this;
    const { clock, timeoutMs } = this.connection;
    const header = clock.injected
      ? [this.now, INJECTED_GRACE_MS, this.now, +this.hasResets]
      : [-1, GRACE_MS, clock.timeAt(performance.now()) + timeoutMs, +this.hasResets];
    const name = isCached ? 'evalsha' : 'eval';
    const doublesBytes = 8 * (header.length + terms.length * terms[0].length);
    const start = `*${this.keyCount + (listsVersion === undefined ? 5 : 6)}${bulk(name)}${bulk(isCached ? script.sha : script.source)}`;
    const beforeDoubles = `${start}${bulk(`${this.keyCount}`)}${this.keys}${bulkStart(doublesBytes)}`;
    const beforeRuns = bulkStart(runs.byteLength);
    const end = `${listsVersion === undefined ? '' : bulk(listsVersion)}\r\n`;

    const bytes = Buffer.allocUnsafe(
      beforeDoubles.length + doublesBytes + beforeRuns.length + runs.byteLength + end.length,
    );
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    let at = writeDoubles(view, header, bytes.write(beforeDoubles, 'latin1'));
    for (const set of terms) at = writeDoubles(view, set, at);
    writeShort(bytes, end, runs.write(bytes, writeShort(bytes, beforeRuns, at)));
    return new EncodedCommand(name, bytes);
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
    const { shared } = this;
    const isPlain = !job.adjustment && !check.lease && check.value === 0;
    for (let at = shared.length - 1; isPlain && at >= 0 && at >= shared.length - TERMS_SEARCHED; at--) {
      if (shared[at].verb === job.verb && hasSameTerms(check, shared[at].check)) return shared[at].terms;
    }
    const terms = this.include(termsFor(job, check, this.now));
    if (isPlain) shared.push({ check, verb: job.verb, terms });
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

/** A log keeps a member for each admission, and a set for each value. So their work varies, and charges cannot be added up. */
function isQuick({ limit }: Check): boolean {
  return limit.algorithm !== 'sliding-log' && limit.algorithm !== 'distinct';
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
