// Instances, a database and open-loop clients in simulated time.
import { AdmissionControl } from '../../src/overload/admission-control.ts';
import type { Priority } from '../../src/common/priorities.ts';
import type { Slot } from '../../src/overload/slots.ts';

const START = Date.UTC(2026, 0, 15);

export class World {
  time = 0;
  private readonly events: { at: number; run: () => void }[] = [];

  constructor(private seed: number) {}

  random() {
    this.seed = (this.seed + 0x9e3779b9) | 0;
    let mixed = Math.imul(this.seed ^ (this.seed >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return (((mixed ^ (mixed >>> 15)) >>> 0) + 0.5) / 2 ** 32;
  }

  /** Durations with this mean. */
  readonly spreads = {
    fixed: (ms: number) => ms * (0.98 + 0.04 * this.random()),
    uniform: (ms: number) => ms * (0.5 + this.random()),
    exponential: (ms: number) => -ms * Math.log(this.random()),
    lognormal: (ms: number) =>
      ms * Math.exp(Math.sqrt(-2 * Math.log(this.random())) * Math.cos(2 * Math.PI * this.random()) - 0.5),
  };

  after(ms: number, run: () => void) {
    const { events } = this;
    const event = { at: this.time + ms, run };
    let place = events.length;
    for (let parent; place > 0 && events[(parent = (place - 1) >> 1)].at > event.at; place = parent)
      events[place] = events[parent];
    events[place] = event;
  }

  runUntil(end: number) {
    const { events } = this;
    while (events.length > 0 && events[0].at <= end) {
      const [{ at, run }] = events;
      const last = events.pop()!;
      let place = 0;
      for (let child = 1; child < events.length; child = 2 * place + 1) {
        if (child + 1 < events.length && events[child + 1].at < events[child].at) child++;
        if (events[child].at >= last.at) break;
        events[place] = events[child];
        place = child;
      }
      if (events.length > 0) events[place] = last;
      this.time = at;
      run();
    }
    this.time = end;
  }

  /** An instance whose clock is up to 10 ms off, and whose event loop is idle. */
  instance(settings = {}) {
    const origin = START + this.offset + 10 * this.random();
    const runtime = { now: () => origin + this.time, idleMs: () => this.time, after: this.after.bind(this) };
    return new AdmissionControl({ name: 'test', maxWaitMs: 250, isShadow: false, ...settings }, runtime);
  }

  private readonly offset = 100_000 * this.random();
}

export type Work = (done: (hasFailed?: boolean) => void) => void;

/** Connections that are handed out in order. A request fails if it has had none after `timeoutMs`. */
export function pool(world: World, size: number, duration: () => number, timeoutMs = Infinity): Work {
  const waiting: Parameters<Work>[0][] = [];
  const gaveUp = new WeakSet();
  let [busy, next] = [0, 0];
  const run: Work = (done) =>
    world.after(duration(), () => {
      while (next < waiting.length && gaveUp.has(waiting[next])) next++;
      if (next < waiting.length) run(waiting[next++]);
      else busy--;
      done();
    });
  return (done) => {
    if (busy < size) {
      busy++;
      run(done);
      return;
    }
    const place = waiting.push(done) - 1;
    if (timeoutMs < Infinity) world.after(timeoutMs, () => place >= next && (gaveUp.add(done), done(true)));
  };
}

export interface Traffic {
  /** Requests a second, by the time. */
  rate: number | ((time: number) => number);
  work: Work;
  key?: string;
  priority?: Priority;
}

/** Sends Poisson traffic for `durationMs`. Gives for each kind the times at which requests began and took. */
export function drive(world: World, instances: AdmissionControl[], traffic: Traffic[], durationMs: number) {
  const results = traffic.map(({ rate, work, key, priority = 'normal' }) => {
    const requests: { at: number; tookMs: number; isShed: boolean }[] = [];
    const rateNow = () => (typeof rate === 'number' ? rate : rate(world.time));
    function send() {
      const request = { at: world.time, tookMs: Infinity, isShed: false };
      requests.push(request);
      const run = (slot: Slot) =>
        work((hasFailed) => {
          if (!hasFailed) request.tookMs = world.time - request.at;
          slot.release(hasFailed ? 'failed' : 'succeeded');
        });
      const control = instances[Math.floor(world.random() * instances.length)];
      const slot = control.tryEnter();
      if (slot) return run(slot);
      control.apply({
        key: key ?? `${Math.floor(world.random() * 1000)}`,
        priority,
        isGone: () => false,
        onAnswer: (answer) => (typeof answer === 'object' ? run(answer) : (request.isShed = answer === 'shed')),
      });
      if (control.settings.isShadow) run(control.force());
    }
    (function next() {
      const perSecond = rateNow();
      world.after(perSecond > 0 ? world.spreads.exponential(1000 / perSecond) : 10, () => {
        if (world.time >= durationMs) return;
        if (perSecond > 0) send();
        next();
      });
    })();
    return requests;
  });
  world.runUntil(durationMs + 120_000);

  return {
    /** The share of one kind's requests, or of all, that succeeded in time. */
    served(this: void, kind?: number, deadlineMs = Infinity) {
      const requests = kind === undefined ? results.flat() : results[kind];
      return requests.filter(({ tookMs }) => tookMs < deadlineMs).length / requests.length;
    },
    /** Successes in time, a second, that ended between the two moments. */
    goodput(this: void, from: number, to: number, deadlineMs = 1000) {
      const good = results
        .flat()
        .filter(({ at, tookMs }) => tookMs < deadlineMs && at + tookMs >= from && at + tookMs < to);
      return (1000 * good.length) / (to - from);
    },
    shed: (kind: number) => results[kind].filter(({ isShed }) => isShed).length / results[kind].length,
  };
}
