// The longest pause of any instance's event loop while whole lists are written, read and removed. Each is run once.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { remoteApi } from '../../dist/admin/remote.js';
import { startRedis } from '../../test/support/redis.ts';
import type { Row } from '../harness.ts';

const FEED_ENTRIES = 200_000;
const IMPORT_LINES = 1_000_000;
const LONGEST_PAUSE_MS = 100;
const TOKEN = 'token-for-the-benchmark';

interface Reading {
  pauseMs: number;
  peakMb: number;
  entries: number;
}

/** Different public addresses, in no order. */
function addresses(first: number, count: number) {
  return Array.from({ length: count }, (_, index) => {
    const mixed = Math.imul(first + index, 2654435761) & (2 ** 26 - 1);
    return `${20 + (mixed >> 24)}.${(mixed >> 16) & 255}.${(mixed >> 8) & 255}.${mixed & 255}`;
  });
}

async function read(instance: ChildProcess) {
  instance.send('read');
  return (await once(instance, 'message'))[0] as Reading;
}

async function until(isDone: () => Promise<boolean>) {
  for (const end = performance.now() + 180_000; !(await isDone()); await sleep(100))
    if (performance.now() > end) throw new Error('the lists never reached the expected state');
}

/** Two servers on Redis, or one in memory. */
async function startFleet(settings: { redis?: object; feeds?: object[] }) {
  const config = JSON.stringify({ ...settings, admin: { listen: 0, token: TOKEN }, limit: '1000000/1m' });
  const instances = Array.from({ length: settings.redis ? 2 : 1 }, () =>
    fork(new URL('../lists/instance.js', import.meta.url), [config], { execArgv: [] }),
  );
  const [[url]] = await Promise.all(instances.map((instance) => once(instance, 'message')));

  /** Lasts until `run` has ended and every instance holds so many entries. */
  async function measure(work: string, entries: number, run: () => Promise<unknown>): Promise<Row> {
    await Promise.all(instances.map(read));
    const start = performance.now();
    await run();
    const readings: Reading[] = [];
    await until(async () => {
      const latest = await Promise.all(instances.map(read));
      readings.push(...latest);
      return latest.every((reading) => reading.entries === entries);
    });
    const most = (field: keyof Reading) => Math.max(...readings.map((reading) => reading[field]));
    const seconds = ((performance.now() - start) / 1000).toFixed(1);
    return {
      work: `Longest pause ${settings.redis ? 'on Redis' : 'in memory'}: ${work}`,
      weirgate: `${most('pauseMs').toFixed(0)} ms (took ${seconds} s; peak so far ${most('peakMb').toFixed(0)} MB)`,
      peer: `${LONGEST_PAUSE_MS} ms`,
      ratio: most('pauseMs') / LONGEST_PAUSE_MS,
      target: { atMost: 1 },
    };
  }
  return { api: remoteApi(url, TOKEN), measure, stop: () => instances.forEach((instance) => instance.kill()) };
}

async function* feedRows(redis: object | undefined): AsyncGenerator<Row> {
  let list = { etag: '"start"', text: '20.0.0.0' };
  const source = createServer(({ headers }, response) => {
    if (headers['if-none-match'] === list.etag) response.writeHead(304).end();
    else response.writeHead(200, { etag: list.etag }).end(list.text);
  });
  await once(source.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(source.address() as AddressInfo).port}/`;
  const { api, measure, stop } = await startFleet({ redis, feeds: [{ name: 'large', url, every: '1s' }] });
  try {
    for (const [round, work] of ['loading a feed of 200k', 'replacing all 200k'].entries()) {
      const all = addresses(1 + round * FEED_ENTRIES, FEED_ENTRIES);
      const text = JSON.stringify({ prefixes: all.map((ipv4Prefix) => ({ ipv4Prefix })) });
      yield await measure(work, FEED_ENTRIES, () => {
        list = { etag: `"${round}"`, text };
        return until(async () => (await api.inspect({ subject: all.at(-1)! })).bans.length > 0);
      });
    }
  } finally {
    stop();
    source.close();
  }
}

async function* importRows(redis: object | undefined): AsyncGenerator<Row> {
  const { api, measure, stop } = await startFleet({ redis });
  const text = addresses(0, IMPORT_LINES).join('\n');
  let id = '';
  try {
    yield await measure('previewing 1M lines with reasons, 30 MB', 0, () =>
      api.import({ text: text.replaceAll('\n', ' # seen in a scan\n'), dryRun: true }),
    );
    yield await measure('importing 1M lines', IMPORT_LINES, async () => (id = (await api.import({ text })).batch!));
    yield await measure('first page, last page and a search of 1M', IMPORT_LINES, async () => {
      for (const query of [{}, { offset: IMPORT_LINES - 100 }, { search: '21.7.' }])
        if ((await api.bans(query)).entries.length !== 100) throw new Error('a page was not full');
    });
    yield await measure('removing that import', 0, () => api.removeImport({ id }));
  } finally {
    stop();
  }
}

export default async function* (): AsyncGenerator<Row> {
  const redis = await startRedis();
  try {
    for (const rows of [feedRows, importRows]) {
      yield* rows(undefined);
      yield* rows({ url: redis.url, prefix: rows.name });
    }
  } finally {
    await redis.stop();
  }
}
