import { Command } from 'ioredis';
import type { Check } from '../../core/check.ts';
import { decideScript, STEPS } from './decide-script.ts';
import { type Job, RESET, TAKE } from './job.ts';
import type { Keyspace } from './keyspace.ts';
import type { Request, Script } from './request.ts';

/** The roles of decide.lua. */
const [ACROSS, AGAIN, FIRST_TRY, TRY, PART] = [0, 1, 2, 3, 4];

/** How many of the latest sets of terms are searched for one that can be used again. */
const TERMS_SEARCHED = 8;
const RUN_BYTES = 6;
const NO_PERIODS = [0, 0, 0] as const;

/** Keys outlive their use by this much. An injected clock may run slower than Redis's, which expires them. */
const GRACE_MS = 1000;
const INJECTED_GRACE_MS = 60_000;

/** Has the batch applied only if the lists at `key` still bear `stamp`. */
export interface ListsGuard {
  readonly key: string;
  readonly stamp: string;
}

interface Run {
  role: number;
  readonly terms: number;
  readonly key: number;
  length: number;
}

/** ioredis takes longer to encode a long command than Redis takes to run it. */
class EncodedCommand extends Command {
  private readonly bytes: Buffer;

  constructor(name: string, bytes: Buffer) {
    super(name);
    this.bytes = bytes;
  }

  override toWritable(): Buffer {
    return this.bytes;
  }
}

const BULK_STARTS = Array.from({ length: 256 }, (_, length) => `\r\n$${length}\r\n`);

/** Ends the previous argument and starts one of ASCII text. */
function bulk(text: string): string {
  return (BULK_STARTS[text.length] ?? `\r\n$${text.length}\r\n`) + text;
}

/** Jobs as one call of decide.lua, whose header describes the encoding. */
export class Batch implements Request {
  readonly script: Script;
  weight = 0;
  private readonly keyspace: Keyspace;
  private readonly now: number;
  private readonly stamp: string | undefined;
  private readonly header: number[];
  private readonly terms: number[][] = [];
  /** The last decision's check and verb, whose terms the next is likely to share. */
  private last: { check: Check; verb: number; terms: number } | undefined = undefined;
  /** The latest counter of each client key. Counters are numbered from 1, and those of one key are chained. */
  private readonly counters = new Map<string, number>();
  private readonly limitOf: number[] = [-1];
  private readonly earlierOf: number[] = [0];
  private readonly runs: Run[] = [];
  /** The run that the next lone check may join. */
  private lastRun: Run | undefined = undefined;
  private keys = '';
  private keyCount = 0;
  private steps = 0;

  /** `now` is exact if the clock is injected, and otherwise near enough to choose calendar periods. */
  constructor(jobs: readonly Job[], keyspace: Keyspace, now: number, isInjected: boolean, lists?: ListsGuard) {
    this.keyspace = keyspace;
    this.now = now;
    this.header = isInjected ? [now, INJECTED_GRACE_MS] : [-1, GRACE_MS];
    for (const job of jobs) {
      if (job.checks.length === 1) this.addAlone(job, job.checks[0]);
      else this.addTogether(job);
      this.weight += job.checks.length;
    }
    if (lists) this.addKey(lists.key);
    this.stamp = lists?.stamp;
    this.script = decideScript(this.steps);
  }

  command(isCached: boolean): Command {
    const { runs, stamp, script } = this;
    const doubles = this.header.concat(...this.terms);
    const name = isCached ? 'evalsha' : 'eval';
    const start = `*${this.keyCount + (stamp === undefined ? 5 : 6)}${bulk(name)}${bulk(isCached ? script.sha : script.source)}`;
    const beforeDoubles = `${start}${bulk(`${this.keyCount}`)}${this.keys}\r\n$${doubles.length * 8}\r\n`;
    const beforeRuns = `\r\n$${runs.length * RUN_BYTES}\r\n`;
    const end = `${stamp === undefined ? '' : bulk(stamp)}\r\n`;

    const size = beforeDoubles.length + doubles.length * 8 + beforeRuns.length + runs.length * RUN_BYTES + end.length;
    const bytes = Buffer.allocUnsafe(size);
    let at = bytes.write(beforeDoubles, 'latin1');
    for (const double of doubles) at = bytes.writeDoubleLE(double, at);
    at += bytes.write(beforeRuns, at, 'latin1');
    for (const { role, terms, key, length } of runs) {
      bytes[at] = role;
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
    if (isAlike && last.role === ACROSS && key === last.key + last.length) {
      last.length++;
    } else if (isAlike && key === last.key && (last.role === AGAIN || last.length === 1) && isMergeable(job, check)) {
      last.role = AGAIN;
      last.length++;
    } else {
      this.runs.push((this.lastRun = { role: ACROSS, terms, key, length: 1 }));
    }
  }

  private addTogether(job: Job): void {
    const parts = job.checks.map((check) => {
      return { role: PART, terms: this.termsOf(job, check), key: this.keyOf(check), length: 1 };
    });
    parts.forEach(({ terms, key }, at) => this.runs.push({ role: at === 0 ? FIRST_TRY : TRY, terms, key, length: 1 }));
    this.runs.push(...parts);
    this.lastRun = undefined;
  }

  private keyOf(check: Check): number {
    const latest = this.counters.get(check.key) ?? 0;
    for (let key = latest; key > 0; key = this.earlierOf[key]) if (this.limitOf[key] === check.limit.index) return key;
    this.limitOf.push(check.limit.index);
    this.earlierOf.push(latest);
    this.counters.set(check.key, this.addKey(this.keyspace.counter(check)));
    return this.keyCount;
  }

  private addKey(name: string): number {
    this.keys += bulk(name);
    return ++this.keyCount;
  }

  /** The number, from 1, of the check's set of terms. Limits that differ only in name share one. */
  private termsOf(job: Job, check: Check): number {
    const { last } = this;
    const isPlain = !job.change && !check.lease;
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
    this.steps |= 1 << wanted[1];
    return terms.push(wanted);
  }
}

/** In the order in which decide.lua reads them. */
function termsFor({ verb, change }: Job, check: Check, now: number): number[] {
  const { limit, lease } = check;
  const holdLeftMs = lease ? lease.holdMs - (change ? now - check.chargedAt : 0) : Infinity;
  const periods = check.periods?.around(now) ?? NO_PERIODS;
  return [
    verb,
    STEPS[verb === RESET ? 'reset' : limit.algorithmName],
    Math.max(1, Math.min(limit.windowMs, holdLeftMs)),
    check.count,
    check.capacity,
    change ? change.amount : check.cost,
    lease ? lease.id : (change?.receipt ?? 0),
    periods[0],
    periods[1],
    periods[2],
  ];
}

/** Redis charges a run on one key at one go, but a log keeps a member for each admission. */
function isMergeable({ verb }: Job, { limit }: Check): boolean {
  return verb === TAKE && limit.algorithmName !== 'sliding-log';
}

function hasSameTerms(check: Check, other: Check): boolean {
  const { limit } = check;
  const its = other.limit;
  const isSameLimit =
    limit === its ||
    (limit.algorithm === its.algorithm && limit.windowMs === its.windowMs && limit.burst === its.burst);
  return isSameLimit && check.cost === other.cost && check.count === other.count && check.periods === other.periods;
}
