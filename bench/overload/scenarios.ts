import type { Answer, Stream } from './load.ts';

export interface Scenario {
  backend: { kind: 'pool' | 'cpu' | 'awaitThenCpu' | 'shared' | 'postgres'; size?: number };
  instances?: number;
  /** The fixed cap of each instance: the best for the service as it is at the start. */
  cap: number;
  streams: Stream[];
  seconds: number;
  /** A good answer is a success within this time. */
  deadlineMs?: number;
  /** Too long a run to repeat for every contender. */
  isWeirgateOnly?: boolean;
  measures: { work: string; atLeast: number; share(good: Answer[], all: Answer[]): number }[];
}

/** Work takes from half to one and a half times its mean. */
const around = (ms: number) => ms * (0.5 + Math.random());
const taking = (ms: number) => () => around(ms);

const ofCapacity = (capacity: number, from: number, to: number) => (good: Answer[]) =>
  good.filter(({ endedAt }) => endedAt >= from && endedAt < to).length / (to - from) / capacity;

const served = (isChosen: (stream: number) => boolean) => (good: Answer[], all: Answer[]) =>
  good.filter(({ stream }) => isChosen(stream)).length / all.filter(({ stream }) => isChosen(stream)).length;

function overloaded(name: string, times: number, ms: number, size: number, more: Partial<Scenario> = {}): Scenario {
  const capacity = (1000 * size) / ms;
  return {
    backend: { kind: 'pool', size },
    cap: 3 * size,
    seconds: 10,
    streams: [
      { rate: (times - 0.2) * capacity, workMs: taking(ms) },
      { rate: 0.2 * capacity, workMs: taking(ms), path: '/critical' },
    ],
    measures: [
      { work: `${name}: good answers after 3 s`, atLeast: 0.9, share: ofCapacity(capacity, 3, 10) },
      { work: `${name}: critical requests`, atLeast: 0.99, share: served((stream) => stream === 1) },
    ],
    ...more,
  };
}

function pool(size: number, ms: number): Scenario {
  const capacity = (1000 * size) / ms;
  const from = Math.max(3, 0.036 * ms);
  const seconds = from + Math.max(5, 0.024 * ms);
  return {
    backend: { kind: 'pool', size },
    cap: 3 * size,
    seconds,
    deadlineMs: Math.max(1000, 5 * ms),
    isWeirgateOnly: true,
    streams: [{ rate: 3 * capacity, workMs: taking(ms) }],
    measures: [
      { work: `A pool of ${size}, queries of ${ms} ms, 3×`, atLeast: 0.85, share: ofCapacity(capacity, from, seconds) },
    ],
  };
}

export const scenarios: Scenario[] = [
  overloaded('3× from a cold start', 3, 25, 10),
  overloaded('10× from a cold start', 10, 25, 10),
  overloaded('PostgreSQL, 3×', 3, 50, 10, { backend: { kind: 'postgres', size: 10 } }),
  overloaded('4 instances on one pool, 3×', 3, 50, 12, { backend: { kind: 'shared', size: 12 }, instances: 4, cap: 9 }),
  overloaded('A handler that computes, 3×', 3, 10, 1, { backend: { kind: 'cpu' } }),
  overloaded('It awaits, then computes, 3×', 3, 10, 1, { backend: { kind: 'awaitThenCpu' } }),
  {
    backend: { kind: 'pool', size: 10 },
    cap: 30,
    seconds: 10,
    streams: [
      { rate: 2000, workMs: taking(25), tenant: 'greedy' },
      ...Array.from({ length: 10 }, (_, index) => ({ rate: 20, workMs: taking(25), tenant: `${index}` })),
    ],
    measures: [{ work: 'One greedy tenant: the others', atLeast: 0.99, share: served((stream) => stream > 0) }],
  },
  {
    backend: { kind: 'pool', size: 10 },
    cap: 30,
    seconds: 25,
    streams: [{ rate: 360, workMs: (second) => around(second >= 3 && second < 15 ? 125 : 25) }],
    measures: [
      { work: 'The database slows fivefold: after 5 s', atLeast: 0.85, share: ofCapacity(80, 8, 15) },
      { work: 'It recovers: after 5 s, of the offered 90%', atLeast: 0.85, share: ofCapacity(360, 20, 25) },
    ],
  },
  {
    backend: { kind: 'pool', size: 10 },
    cap: 30,
    seconds: 20,
    streams: [
      { rate: 400, workMs: taking(5) },
      { rate: 25, workMs: taking(200) },
    ],
    measures: [{ work: 'Healthy at 70%, with mixed routes', atLeast: 0.999, share: served(() => true) }],
  },
  {
    backend: { kind: 'pool', size: 100_000 },
    cap: 75,
    seconds: 12,
    streams: [{ rate: 500, workMs: (second) => around(second >= 3 ? 500 : 50) }],
    measures: [{ work: 'A dependency slows tenfold, with room', atLeast: 0.97, share: served(() => true) }],
  },
  pool(2, 2),
  pool(2, 2000),
  pool(50, 200),
  pool(500, 300),
  pool(500, 2000),
];
