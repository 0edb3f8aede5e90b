// The state file with a million counters: how long saving holds up the event loop, and how long loading takes.
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import { createLimiter, memoryStore } from '../../dist/index.js';
import { median, medians, perSecond, type Row } from '../harness.ts';

const COUNTERS = 1_000_000;

function open(stateFile?: string) {
  const store = memoryStore({ stateFile });
  return { store, limiter: createLimiter({ name: 'api', store, limit: '1000000000/1h' }) };
}

const against = (work: string, ms: number, mostMs: number): Row => ({
  work,
  weirgate: `${ms.toFixed(ms < 10 ? 1 : 0)} ms`,
  peer: `${mostMs} ms`,
  ratio: ms / mostMs,
  target: { atMost: 1 },
});

async function timed(work: () => unknown) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export default async function* (): AsyncIterable<Row> {
  const folder = mkdtempSync(join(tmpdir(), 'weirgate-state-'));
  const file = join(folder, 'a.state');
  try {
    const { store, limiter } = open(file);
    const bans = [];
    for (let index = 0; index < 50; index++) bans.push(await timed(() => limiter.ban(`banned:${index}`)));
    yield against('State file: a ban, until it is on the disk', median(bans), 50);

    const { ino } = statSync(file);
    for (let key = 0; key < COUNTERS; key++) limiter.takeSync(`user:${key}`);
    const delay = monitorEventLoopDelay({ resolution: 1 });
    delay.enable();
    // The changes are appended, and then the whole file is written anew.
    while (statSync(file).ino === ino) await setTimeout(20);
    delay.disable();
    yield against('State file: the longest pause while 1M counters are saved', delay.max / 1e6, 100);
    await store.close();

    const megabytes = (statSync(file).size / 1e6).toFixed(0);
    const { load } = await medians({
      async load() {
        const start = performance.now();
        const opened = open(file);
        const ms = performance.now() - start;
        if ((await opened.limiter.peek(`user:${COUNTERS - 1}`)).resetMs === 0) throw new Error('A counter was lost');
        await opened.store.close();
        return ms;
      },
    });
    yield against(`State file: loading 1M counters (${megabytes} MB)`, load, 3000);

    const keys = Array.from({ length: 20_000 }, (_, index) => `user:${index}`);
    const rateOf = async (stateFile?: string) => {
      const opened = open(stateFile);
      let calls = 0;
      const start = performance.now();
      for (; performance.now() - start < 2500; await new Promise(setImmediate))
        for (let index = 0; index < 2000; index++) opened.limiter.takeSync(keys[calls++ % keys.length]);
      await opened.store.close();
      return calls / 2.5;
    };
    const { kept, plain } = await medians({ kept: () => rateOf(join(folder, 'b.state')), plain: () => rateOf() });
    yield {
      work: 'State file: `takeSync` on 20,000 keys',
      weirgate: perSecond(kept),
      peer: `without a file ${perSecond(plain)}`,
      ratio: kept / plain,
    };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
