// Drives three processes through random faults and holds the history to the promises. `npm run faults` runs it longer.
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { type Call, type Process, startProcess } from '../faults/fleet.ts';
import { healthyStretches, longestDecisionMs, mostInWindow, retries, wrongRefusals } from '../faults/model.ts';
import { type Draw, PROCESSES, scenes } from '../faults/scenes.ts';
import { admitted, times } from '../support/stores.ts';

const SEED = Number(process.env.FAULT_SEED ?? 20_270_102);
/** Each fault of a scene happens at least once, however short this is. */
const SECONDS = Number(process.env.FAULT_SECONDS ?? 0);

const [LIMIT, WINDOW_MS, TIMEOUT_MS] = [100, 3000, 250];
const LIMITERS = {
  rate: { limit: `${LIMIT}/3s` },
  guarded: { limit: `${LIMIT}/3s`, ban: { after: 3, within: '1m', for: '1h' } },
  small: { limit: '10/1s' },
  month: { limit: { rate: '1000/month', algorithm: 'calendar' } },
  listed: { limit: '1000000/1s' },
} as const;

function seededDraw(): Draw {
  const numbers = fc.sample(fc.noBias(fc.nat()), { seed: SEED, numRuns: 10_000 });
  return (min, max) => min + (numbers.pop()! % (max - min + 1));
}

/** Clients of each kind, which call until they are stopped. */
function startClients(fleet: Process[]) {
  const state = { isRunning: true };

  /** Calls the processes in turn, whether or not earlier calls have been answered. */
  async function steadily(limiter: string, key: string, everyMs: number) {
    const calls: Promise<Call>[] = [];
    for (let due = performance.now(); state.isRunning; await sleep(due - performance.now())) {
      calls.push(fleet[calls.length % PROCESSES](limiter, 'take', key));
      due = Math.max(due + everyMs, performance.now());
    }
    return Promise.all(calls);
  }

  async function patiently(own: Process, key: string) {
    const calls: Call[] = [];
    while (state.isRunning) {
      calls.push(await own('small', 'take', key));
      await sleep(calls.at(-1)!.retryAfterMs + 3);
    }
    return calls;
  }

  /** Bans a key after another and lifts every third ban. Gives whether each key whose changes were all acknowledged is banned. */
  async function operator() {
    const expected = new Map<string, boolean>();
    for (let turn = 0; state.isRunning; turn++, await sleep(40)) {
      const changes = turn % 3 === 0 ? ['ban', 'unban'] : ['ban'];
      const answers = [];
      for (const change of changes) answers.push(await fleet[turn % PROCESSES]('listed', change, `k${turn}`));
      if (answers.every(({ error }) => !error)) expected.set(`k${turn}`, changes.length === 1);
    }
    return expected;
  }

  const histories = Promise.all([
    times(3, (index) => steadily('rate', `flood${index}`, 8)),
    times(3, (index) => steadily('guarded', `steady${index}`, WINDOW_MS / (0.85 * LIMIT))),
    times(PROCESSES, (index) => patiently(fleet[index], `patient${index}`)),
    steadily('month', 'spent', 20),
    operator(),
  ]);
  return () => ((state.isRunning = false), histories);
}

it.each(Object.entries(scenes))(
  '%s keeps the promises through random faults',
  async (name, setUp) => {
    const [{ stores, faults }, draw] = [await setUp(), seededDraw()];
    const fleet = await Promise.all(stores.map((store) => startProcess(store, LIMITERS)));
    for (let call = 0; call < 1000; call++)
      await fleet[Math.floor((call * PROCESSES) / 1000)]('month', 'take', 'spent');
    const stop = startClients(fleet);
    await sleep(WINDOW_MS + 500);

    const spans: [number, number][] = [];
    const endsAt = Date.now() + SECONDS * 1000;
    for (let due = Object.values(faults); due.length > 0 || Date.now() < endsAt; await sleep(draw(300, 3000))) {
      if (due.length === 0) due = Object.values(faults);
      const start = Date.now();
      await due.splice(draw(0, due.length - 1), 1)[0](draw);
      spans.push([start, Date.now()]);
    }
    await sleep(2000);
    const [floods, steady, patient, spent, bans] = await stop();

    const all = [floods, steady, patient, spent].flat(2);
    const probes = await Promise.all(
      [...bans].flatMap(([key, isBanned]) =>
        fleet.map(async (call) => (await call('listed', 'take', key)).allowed === isBanned && key),
      ),
    );
    const healthy = floods.flatMap((calls) => healthyStretches(calls, spans, 2000));
    const found = {
      faults: spans.length,
      decisions: all.length,
      degraded: all.filter(({ degraded }) => degraded).length,
      mostWhileHealthy: Math.max(...healthy.map((calls) => mostInWindow(calls, WINDOW_MS))),
      mostInAnyWindow: Math.max(...floods.map((calls) => mostInWindow(calls, WINDOW_MS))),
      pastSpentMonth: admitted(spent),
      wrongRefusals: steady.flatMap((calls) => wrongRefusals(calls, LIMIT, WINDOW_MS)),
      retries: patient.reduce((sum, calls) => sum + retries(calls).all, 0),
      falseRetryTimes: patient.flatMap((calls) => retries(calls).refused),
      longestWaitMs: Math.max(...patient.flat().map(({ retryAfterMs }) => retryAfterMs)),
      listChanges: bans.size,
      lostListChanges: probes.filter(Boolean),
      errors: all.filter(({ error }) => error),
      longestDecisionMs: Math.round(longestDecisionMs(all)),
    };
    if (SECONDS > 0) console.log(name, JSON.stringify(found));

    expect(found).toMatchObject({ wrongRefusals: [], falseRetryTimes: [], lostListChanges: [], errors: [] });
    expect(found.mostWhileHealthy).toBe(LIMIT);
    expect(found.mostInAnyWindow).toBeLessThanOrEqual(1.5 * LIMIT);
    expect(found.pastSpentMonth).toBeLessThanOrEqual(10);
    expect(found.longestWaitMs).toBeLessThanOrEqual(1100);
    expect(found.longestDecisionMs).toBeLessThanOrEqual(TIMEOUT_MS);
    expect(Math.min(found.retries, found.listChanges)).toBeGreaterThan(0);
  },
  (120 + SECONDS) * 1000,
);
