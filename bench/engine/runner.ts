// One contender in a process of its own, so that none inherits another's heap or compiled code. Runs a round per message.
import { type Contender, contenders, type Setting } from './contenders.ts';
import { keySets } from './keys.ts';

export interface Work extends Setting {
  keys: number;
  keySet?: keyof typeof keySets;
  calls: number;
  /** 0 for calls that return no promise. */
  inFlight: number;
  /** Calls per second, offered whether or not earlier ones are answered; this measures latency. */
  offered?: number;
  /** Only then is a collection forced, as that also throws away compiled code. */
  measuresHeap?: boolean;
}

export interface Round {
  rate: number;
  admitted: number;
  heapBytes: number;
  p50Ms: number;
  p99Ms: number;
}

const work: Work = JSON.parse(process.argv[3]);
const keys = keySets[work.keySet ?? 'users'](work.keys);
const contender = await contenders[process.argv[2]](work);
let latencies = new Float64Array(1);

function runSync({ call, isAdmitted }: Contender) {
  let admitted = 0;
  for (let index = 0; index < work.calls; index++) if (isAdmitted(call(keys[index % keys.length]))) admitted++;
  return admitted;
}

async function runInFlight({ call, isAdmitted }: Contender) {
  let [next, admitted] = [0, 0];
  async function caller() {
    while (next < work.calls) {
      try {
        if (isAdmitted(await call(keys[next++ % keys.length]))) admitted++;
      } catch (refusal) {
        if (refusal instanceof Error) throw refusal;
      }
    }
  }
  await Promise.all(Array.from({ length: work.inFlight }, caller));
  return admitted;
}

/** Every millisecond, makes the calls that have fallen due. */
function runOffered({ call, isAdmitted }: Contender) {
  latencies = new Float64Array(work.calls);
  let [next, answered, admitted] = [0, 0, 0];
  const start = performance.now();
  return new Promise<number>((resolve) => {
    const timer = setInterval(() => {
      const at = performance.now();
      for (const due = Math.min(work.calls, ((at - start) * work.offered!) / 1000); next < due; next++) {
        void Promise.resolve(call(keys[next % keys.length])).then((result) => {
          if (isAdmitted(result)) admitted++;
          latencies[answered++] = performance.now() - at;
          if (answered === work.calls) resolve(admitted);
        });
      }
      if (next >= work.calls) clearInterval(timer);
    }, 1);
  });
}

function heap() {
  if (!work.measuresHeap) return 0;
  gc!();
  gc!();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

async function round(): Promise<Round> {
  const heapBefore = heap();
  const start = performance.now();
  const admitted = await (work.offered ? runOffered : work.inFlight > 0 ? runInFlight : runSync)(contender);
  const rate = (work.calls * 1000) / (performance.now() - start);
  const [p50Ms, p99Ms] = [0.5, 0.99].map((share) => latencies.sort()[Math.floor(latencies.length * share)]);
  return { rate, admitted, heapBytes: heap() - heapBefore, p50Ms, p99Ms };
}

// At a few calls a millisecond, the compiler would still be at work in the measured rounds.
for (let turn = 0; work.offered && turn < 20_000; turn++)
  await Promise.all([0, 1, 2, 3].map((index) => contender.call(keys[(4 * turn + index) % keys.length])));

process.on('message', () => void round().then((result) => process.send!(result)));
process.on('disconnect', () => process.exit());
process.send!('ready');
