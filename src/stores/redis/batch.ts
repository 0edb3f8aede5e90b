import { Command } from 'ioredis';
import type { Check } from '../../core/check.ts';
import { decideScript, STEPS } from './decide-script.ts';
import { type Job, RESET, TAKE } from './job.ts';
import type { Keyspace } from './keyspace.ts';
import type { Request, Script } from './request.ts';

/** The roles of decide.lua. */
const [ACROSS, AGAIN, FIRST_TRY, TRY, PART] = [0, 1, 2, 3, 4];

const HEADER_DOUBLES = 2;
const TERMS_DOUBLES = 10;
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

/** What a batch holds of one limit: its keys, and the check whose terms were written last. */
interface Section {
  readonly keys: Map<string, number>;
  model: Check | undefined;
  verb: number;
  terms: number;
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
  private readonly sections: Section[] = [];
  private readonly doubles: number[];
  private readonly runs: Run[] = [];
  private keys = '';
  private keyCount = 0;
  private steps = 0;

  /** `now` is exact if the clock is injected, and otherwise near enough to choose calendar periods. */
  constructor(jobs: readonly Job[], keyspace: Keyspace, now: number, isInjected: boolean, lists?: ListsGuard) {
    this.keyspace = keyspace;
    this.now = now;
    this.doubles = isInjected ? [now, INJECTED_GRACE_MS] : [-1, GRACE_MS];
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
    const { doubles, runs, stamp, script } = this;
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
    const section = this.sectionOf(job, check);
    const key = this.keyOf(section, check);
    const last = this.runs.at(-1);
    const isAlike = last?.terms === section.terms && last.role <= AGAIN;
    if (isAlike && last.role === ACROSS && key === last.key + last.length) {
      last.length++;
    } else if (isAlike && key === last.key && (last.role === AGAIN || last.length === 1) && isMergeable(job, check)) {
      last.role = AGAIN;
      last.length++;
    } else {
      this.runs.push({ role: ACROSS, terms: section.terms, key, length: 1 });
    }
  }

  private addTogether(job: Job): void {
    const parts = job.checks.map((check) => {
      const section = this.sectionOf(job, check);
      return { role: PART, terms: section.terms, key: this.keyOf(section, check), length: 1 };
    });
    parts.forEach(({ terms, key }, at) => this.runs.push({ role: at === 0 ? FIRST_TRY : TRY, terms, key, length: 1 }));
    this.runs.push(...parts);
  }

  private sectionOf(job: Job, check: Check): Section {
    const section = (this.sections[check.limit.index] ??= { keys: new Map(), model: undefined, verb: 0, terms: 0 });
    if (job.change || section.verb !== job.verb || !hasSameTerms(check, section.model))
      this.addTerms(section, job, check);
    return section;
  }

  private keyOf({ keys }: Section, check: Check): number {
    let key = keys.get(check.key);
    if (key === undefined) keys.set(check.key, (key = this.addKey(this.keyspace.counter(check))));
    return key;
  }

  private addKey(name: string): number {
    this.keys += bulk(name);
    return ++this.keyCount;
  }

  private addTerms(section: Section, { verb, change }: Job, check: Check): void {
    const { limit, lease } = check;
    const step = STEPS[verb === RESET ? 'reset' : limit.algorithmName];
    const holdLeftMs = lease ? lease.holdMs - (change ? this.now - check.chargedAt : 0) : Infinity;
    const [start, end, nextEnd] = check.periods?.around(this.now) ?? NO_PERIODS;
    this.steps |= 1 << step;
    this.doubles.push(
      verb,
      step,
      Math.max(1, Math.min(limit.windowMs, holdLeftMs)),
      check.count,
      check.capacity,
      change ? change.amount : check.cost,
      lease ? lease.id : (change?.receipt ?? 0),
      start,
      end,
      nextEnd,
    );
    section.model = change || lease ? undefined : check;
    section.verb = verb;
    section.terms = (this.doubles.length - HEADER_DOUBLES) / TERMS_DOUBLES;
  }
}

/** Redis charges a run on one key at one go, but a log keeps a member for each admission. */
function isMergeable({ verb }: Job, { limit }: Check): boolean {
  return verb === TAKE && limit.algorithmName !== 'sliding-log';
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
