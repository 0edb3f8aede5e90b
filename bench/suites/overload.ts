// ONLY picks scenarios by a regular expression, and PLOT names a file for the plot.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createPolicy } from '../../dist/adapters/shared/mount.js';
import { createShedder } from '../../dist/index.js';
import { medians, type Row } from '../harness.ts';
import { offer } from '../overload/load.ts';
import { startPostgres } from '../overload/postgres.ts';
import { type Scenario, scenarios } from '../overload/scenarios.ts';
import { type Bars, plot } from '../plot.ts';

const CONTENDERS = ['weirgate', 'fixed cap', 'under-pressure', 'no limiter'];
const only = new RegExp(process.env.ONLY ?? '');

async function run(scenario: Scenario, guard: string) {
  const { instances = 1, cap, streams, seconds, deadlineMs = 1000 } = scenario;
  const stops: (() => void)[] = [];
  async function start(settings: object) {
    const app = new URL('../overload/app.js', import.meta.url).pathname;
    const child = spawn(process.execPath, [app, JSON.stringify(settings)], { stdio: ['ignore', 'pipe', 'inherit'] });
    stops.unshift(() => child.kill('SIGKILL'));
    return Number(String(await once(child.stdout, 'data')));
  }
  try {
    let backend: object = scenario.backend;
    if (scenario.backend.kind === 'shared') {
      backend = { kind: 'remote', url: `http://127.0.0.1:${await start({ backend: { ...backend, kind: 'pool' } })}` };
    } else if (scenario.backend.kind === 'postgres') {
      const postgres = await startPostgres();
      stops.unshift(() => postgres.stop());
      backend = { ...backend, url: postgres.url };
    }
    const ports = await Promise.all(Array.from({ length: instances }, () => start({ guard, cap, backend })));
    const all = await offer(ports, streams, seconds, 2 * deadlineMs);
    const good = all.filter(({ isSuccess, sentAt, endedAt }) => isSuccess && endedAt - sentAt <= deadlineMs / 1000);
    return scenario.measures.map((measure) => measure.share(good, all));
  } finally {
    for (const stop of stops) stop();
  }
}

/** Nanoseconds for each call, with a hundred requests running. */
function timed(begin: () => () => void) {
  return async () => {
    const running = Array.from({ length: 100 }, begin);
    const start = performance.now();
    for (let index = 0; index < 1e6; index++) {
      running[index % 100]();
      running[index % 100] = begin();
    }
    for (const end of running) end();
    return performance.now() - start;
  };
}

async function* healthyCost(): AsyncGenerator<Row> {
  const reader = { method: () => 'GET', target: () => '/', header: () => undefined, peer: () => '192.0.2.1' };
  const throughPolicy = (overload: boolean) => {
    const policy = createPolicy({ limit: '1000000000/1m', overload }, reader);
    return timed(() => {
      const answer = policy.evaluate({}) as any;
      if (!answer.allowed) throw new Error('a request was held back');
      return () => answer.needsFinish && answer.finish({ status: 200, aborted: false });
    });
  };
  const shedder = createShedder();
  const ns = await medians({
    with: throughPolicy(true),
    without: throughPolicy(false),
    async library() {
      const start = performance.now();
      for (let index = 0; index < 1e6; index++) (await shedder.enter('key')).release();
      return performance.now() - start;
    },
  });
  for (const [work, cost] of [
    ['added to a policy', ns.with - ns.without],
    ['enter and release', ns.library],
  ] as const) {
    const figure = `${(cost / 1000).toFixed(2)} µs`;
    yield {
      work: `Cost while healthy: ${work}`,
      weirgate: figure,
      peer: '1 µs',
      ratio: cost / 1000,
      target: { atMost: 1 },
    };
  }
}

export default async function* (): AsyncGenerator<Row> {
  const percent = (share: number) => `${(100 * share).toFixed(1)}%`;
  const plotted: Bars[] = [];
  for (const scenario of scenarios.filter(({ measures }) => only.test(measures[0].work))) {
    const results = [];
    const guards = scenario.isWeirgateOnly || process.env.ALONE ? ['weirgate'] : CONTENDERS;
    for (const guard of guards) results.push(await run(scenario, guard));
    for (const [index, { work, atLeast }] of scenario.measures.entries()) {
      const shares = results.map((result) => result[index]);
      const peer = guards.slice(1).map((name, at) => `${name} ${percent(shares[at + 1])}`);
      if (peer.length > 0) plotted.push([work, shares]);
      yield { work, weirgate: percent(shares[0]), peer: peer.join(', '), ratio: shares[0], target: { atLeast } };
    }
  }
  plot('Good answers, of what was possible', CONTENDERS, plotted);
  if (only.test('Cost')) yield* healthyCost();
}
