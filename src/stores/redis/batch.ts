import { Command } from 'ioredis';
import type { Check } from '../../core/check.ts';
import type { Failure } from './failure.ts';
import type { Keyspace } from './keyspace.ts';
import { type Request, scripts } from './request.ts';

/** The verbs of decide.lua. */
export const LOOK = 0;
export const TAKE = 1;
export const CHARGE = 2;
export const REFUND = 3;
export const RESET = 4;

/** What replaces a check's own terms in a job that is not a decision. */
export interface Change {
  readonly amount: number;
  readonly receipt: number;
}

/** Checks that Redis applies together. Exactly one of `answered`, `outdated` and `failed` is called. */
export interface Job {
  readonly verb: number;
  readonly checks: readonly Check[];
  readonly change: Change | undefined;
  /** Whether the job is to be applied only if the lists are as they were when it was screened. */
  readonly mayBeOutdated: boolean;
  /** The checks of a decision are filled in by now. `used` is what the last had in use before. */
  answered(now: number, used: number): void;
  /** The lists have changed since the job was screened, so it was not applied. */
  outdated?(): void;
  failed(failure: Failure): void;
}

const HEADER_DOUBLES = 2;
const TERMS_DOUBLES = 10;
const NO_PERIODS = [0, 0, 0] as const;

/** Keys outlive their use by this much. An injected clock may run slower than Redis's, which expires them. */
const GRACE_MS = 1000;
const INJECTED_GRACE_MS = 60_000;

/** What a batch holds of one limit: its keys, and the check whose terms were written last. */
interface Section {
  readonly keys: Map<string, number>;
  model: Check | undefined;
  verb: number;
  terms: number;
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
  readonly script = scripts.decide;
  readonly jobs: readonly Job[];
  readonly weight: number;
  private readonly doubles: number[];
  private readonly words: number[] = [];
  private keys = '';
  private keyCount = 0;
  private readonly stamp: string | undefined;

  /** `now` is exact if the clock is injected, and otherwise near enough to choose calendar periods. */
  constructor(jobs: readonly Job[], keyspace: Keyspace, now: number, isInjected: boolean, lists?: ListsGuard) {
    this.jobs = jobs;
    this.doubles = isInjected ? [now, INJECTED_GRACE_MS] : [-1, GRACE_MS];
    const sections: Section[] = [];
    for (const job of jobs) {
      for (const check of job.checks) {
        const section = (sections[check.limit.index] ??= { keys: new Map(), model: undefined, verb: 0, terms: 0 });
        let key = section.keys.get(check.key);
        if (key === undefined) section.keys.set(check.key, (key = this.addKey(keyspace.counter(check))));
        if (job.change || section.verb !== job.verb || !hasSameTerms(check, section.model)) {
          this.addTerms(section, job, check, now);
        }
        this.words.push(job.checks.length, section.terms, key);
      }
    }
    if (lists) this.addKey(lists.key);
    this.stamp = lists?.stamp;
    this.weight = this.words.length / 3;
  }

  command(isCached: boolean): Command {
    const { doubles, words, stamp, script } = this;
    const name = isCached ? 'evalsha' : 'eval';
    const start = `*${this.keyCount + (stamp === undefined ? 5 : 6)}${bulk(name)}${bulk(isCached ? script.sha : script.source)}`;
    const beforeDoubles = `${start}${bulk(`${this.keyCount}`)}${this.keys}\r\n$${doubles.length * 8}\r\n`;
    const beforeWords = `\r\n$${words.length * 2}\r\n`;
    const end = `${stamp === undefined ? '' : bulk(stamp)}\r\n`;

    const size = beforeDoubles.length + doubles.length * 8 + beforeWords.length + words.length * 2 + end.length;
    const bytes = Buffer.allocUnsafe(size);
    let at = bytes.write(beforeDoubles, 'latin1');
    for (const double of doubles) at = bytes.writeDoubleLE(double, at);
    at += bytes.write(beforeWords, at, 'latin1');
    for (const word of words) {
      bytes[at++] = word;
      bytes[at++] = word >> 8;
    }
    bytes.write(end, at, 'latin1');
    return new EncodedCommand(name, bytes);
  }

  /** Hands each job its part of the reply, and returns how many jobs the reply covers. */
  deliver(reply: Buffer): number {
    const view = new DataView(reply.buffer, reply.byteOffset, reply.length);
    const now = view.getFloat64(0, true);
    let count = 0;
    for (let at = 8; at < reply.length; count++) {
      const job = this.jobs[count];
      if (job.change) {
        job.answered(now, view.getFloat64(at, true));
        at += 16;
      } else {
        at = readDecision(job, view, at, now);
        job.answered(now, 0);
      }
    }
    return count;
  }

  private addKey(name: string): number {
    this.keys += bulk(name);
    return ++this.keyCount;
  }

  private addTerms(section: Section, { verb, change }: Job, check: Check, now: number): void {
    const { limit, lease } = check;
    const [start, end, nextEnd] = check.periods?.around(now) ?? NO_PERIODS;
    section.model = change || lease ? undefined : check;
    section.verb = verb;
    section.terms = (this.doubles.length - HEADER_DOUBLES) / TERMS_DOUBLES;
    this.doubles.push(
      verb,
      limit.algorithm.code.charCodeAt(0),
      lease
        ? Math.max(1, Math.min(limit.windowMs, lease.holdMs - (change ? now - check.chargedAt : 0)))
        : limit.windowMs,
      check.count,
      check.capacity,
      change ? change.amount : check.cost,
      lease ? lease.id : (change?.receipt ?? 0),
      start,
      end,
      nextEnd,
    );
  }
}

/** Has the batch applied only if the lists at `key` still bear `stamp`. */
export interface ListsGuard {
  readonly key: string;
  readonly stamp: string;
}

function hasSameTerms(check: Check, model: Check | undefined): boolean {
  return (
    model !== undefined &&
    check.limit === model.limit &&
    check.cost === model.cost &&
    check.count === model.count &&
    check.periods === model.periods
  );
}

/** Fills in a job's checks from the reply at `at`, and returns where the next job's part starts. */
function readDecision({ checks, verb }: Job, view: DataView, at: number, now: number): number {
  let isCharged = verb === TAKE;
  for (const check of checks) {
    check.used = view.getFloat64(at, true);
    check.mark = view.getFloat64(at + 8, true);
    at += 16;
    if (check.shortfall <= 0) continue;
    check.noteRefusal(view.getFloat64(at, true));
    at += 8;
    isCharged = false;
  }
  for (const check of checks) {
    if (isCharged) check.noteCharge('store', now);
    check.noteReset(check.mark);
  }
  return at;
}
