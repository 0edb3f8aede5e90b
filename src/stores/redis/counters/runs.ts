// Orders a batch's checks for counters.lua, which is quickest on a run of checks that have the same terms.
//
// A call of several checks is charged only if all have room. One of them decides: the others are tried before it, and
// charged after it. Calls form a group while no counter that one of them tries is used by another. The group is then
// run limit by limit instead of call by call, with the same outcome.

/** The kinds of run, which the header of counters.lua explains. */
const [ALONE, FIRST_TRIAL, TRIAL, IN_GROUP] = [0, 1, 2, 3];
const RUN_BYTES = 8;
const MAX_STEP = 255;

/** One check of each of the calls from `first` to `last`, on keys that are `step` apart. */
interface Run {
  readonly terms: number;
  readonly key: number;
  readonly first: number;
  step: number;
  last: number;
}

/** The runs that go through a group's calls once, and the place of each of their checks in the batch. */
interface Pass {
  readonly runs: Run[];
  readonly places: number[];
}

const emptyPass = (): Pass => ({ runs: [], places: [] });

export class Runs {
  /** The places of the batch's checks, in the order in which the reply has them. */
  order: number[] = [];
  private readonly written: { readonly kind: number; readonly run: Run }[] = [];
  /** By place, which is a check's position among all those of the batch. */
  private readonly terms: number[] = [];
  private readonly keys: number[] = [];
  /** By key: the last group that used it, or its negative if the key was tried there. */
  private readonly usedIn: number[] = [0];
  private deciding = emptyPass();
  private trials: Pass[] = [];
  private group = 1;
  private calls = 0;
  private callStart = 0;

  get byteLength(): number {
    return this.written.length * RUN_BYTES;
  }

  /** Keys are numbered from 1, in the order of their first use. */
  addCheck(terms: number, key: number): void {
    this.terms.push(terms);
    this.keys.push(key);
    if (key === this.usedIn.length) this.usedIn.push(0);
  }

  /** The script can stop only between groups, so a call whose work has no small bound shares none. */
  endCall(isQuick: boolean): void {
    const { callStart: start, keys } = this;
    const end = (this.callStart = keys.length);
    const isSeveral = end - start > 1;
    const decider = isSeveral ? this.deciderAmong(start, end) : start;
    if (this.trials.length > 0 ? !isQuick || !this.fitsGroup(start, end, decider) : isSeveral) this.endGroup();
    for (let place = start, tried = 0; place < end; place++) {
      const pass = place === decider ? this.deciding : (this.trials[tried++] ??= emptyPass());
      this.extend(pass, place, isQuick);
      this.usedIn[keys[place]] = place === decider ? this.group : -this.group;
    }
    this.calls++;
    if (isSeveral && !isQuick) this.endGroup();
  }

  endGroup(): void {
    const { deciding, trials, written } = this;
    for (const { runs } of trials) {
      for (const run of runs) written.push({ kind: run === trials[0].runs[0] ? FIRST_TRIAL : TRIAL, run });
    }
    this.addAnswered(deciding, trials.length > 0 ? IN_GROUP : ALONE);
    for (const pass of trials) this.addAnswered(pass, IN_GROUP);
    this.deciding = emptyPass();
    this.trials = [];
    this.group++;
  }

  /** Returns the offset after them. */
  write(bytes: Buffer, start: number): number {
    let at = start;
    for (const { kind, run } of this.written) {
      const { terms, key, step, first, last } = run;
      bytes[at] = kind;
      bytes.writeUInt16LE(terms, at + 1);
      bytes.writeUInt16LE(key, at + 3);
      bytes[at + 5] = step;
      bytes[at + 6] = first;
      bytes[at + 7] = last;
      at += RUN_BYTES;
    }
    return at;
  }

  private addAnswered({ runs, places }: Pass, kind: number): void {
    for (const run of runs) this.written.push({ kind, run });
    if (this.order.length === 0) this.order = places;
    else for (const place of places) this.order.push(place);
  }

  /** A counter that an earlier call has used, such as a global one, is likely to be the next call's too. */
  private deciderAmong(start: number, end: number): number {
    let place = start;
    while (place < end - 1 && this.usedIn[this.keys[place]] === 0) place++;
    return place;
  }

  private fitsGroup(start: number, end: number, decider: number): boolean {
    for (let place = start; place < end; place++) {
      const usedIn = this.usedIn[this.keys[place]];
      if (usedIn === -this.group || (usedIn === this.group && place !== decider)) return false;
    }
    return true;
  }

  /** Redis charges a run on one key at one go, which only a quick check allows. */
  private extend({ runs, places }: Pass, place: number, isQuick: boolean): void {
    const terms = this.terms[place];
    const key = this.keys[place];
    const call = this.calls;
    const run = runs.at(-1);
    places.push(place);
    if (run?.terms === terms && run.last === call - 1) {
      const step = run.last > run.first ? run.step : key - run.key;
      if (step >= (isQuick ? 0 : 1) && step <= MAX_STEP && key === run.key + step * (call - run.first)) {
        run.step = step;
        run.last = call;
        return;
      }
    }
    runs.push({ terms, key, first: call, step: 0, last: call });
  }
}
