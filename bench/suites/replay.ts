// Runs the built command on generated logs, so that each figure includes starting up, reading and reporting.
import { execFileSync } from 'node:child_process';
import { createWriteStream, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import type { Report } from '../../dist/replay/report.js';
import { caddy, combined, dockerJson, type Hit, nginxJson, seeded, START } from '../../test/replay/logs.ts';
import { median, perSecond, ROUNDS, type Row } from '../harness.ts';

const COMMAND = join(import.meta.dirname, '../../dist/cli/main.js');
const TARGET = 300_000;
const LINES = Number(process.env.LINES_OF_LOG ?? 5_000_000);
const LINES_A_SECOND = 200;

const ONE_RULE = 'limit: 100/1m';
const THREE_RULES = `rules:
  - { name: address, limit: 100/1m, ban: { after: 50, within: 1m, for: 10m } }
  - { name: user, match: { path: /api/* }, key: 'query:user_id', limits: { second: 5/s, hour: 1000/1h } }
  - { name: login, match: { path: /login }, limit: 5/15m, countStatuses: [401] }`;

const COMBINED_FORMAT =
  '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"';

interface Workload {
  format?: (hit: Hit) => string;
  address?: (client: number) => string;
  clients?: number;
  neverRepeats?: boolean;
  gzip?: boolean;
  config?: string;
  flags?: string[];
}

const ipv4 = (client: number) => `10.${client >> 16}.${(client >> 8) & 255}.${client & 255}`;
const ipv6 = (client: number) => `2001:db8:${(client >> 8).toString(16)}:${(client & 255).toString(16)}00::a:1`;

/** A few clients are far busier than the rest, and lines are up to a minute out of order. */
function* text(lines: number, { format = combined, address = ipv4, clients = 100_000, neverRepeats }: Workload) {
  const random = seeded(1);
  for (let line = 0; line < lines;) {
    let chunk = '';
    for (const end = Math.min(lines, line + 1000); line < end; line++) {
      const client = neverRepeats ? line : Math.floor(clients * random() ** 4);
      const isLogin = random() < 0.02;
      chunk += `${format({
        time: START + 1000 * Math.floor(line / LINES_A_SECOND + 60 * random()),
        client: address(client),
        method: isLogin ? 'POST' : 'GET',
        target: isLogin ? '/login' : `/api/orders/${line}?user_id=u${client}`,
        status: isLogin && random() < 0.3 ? 401 : 200,
      })}\n`;
    }
    yield chunk;
  }
}

async function measure(lines: number, workload: Workload, rounds: number) {
  const folder = mkdtempSync(join(tmpdir(), 'weirgate-bench-'));
  try {
    const log = createWriteStream(join(folder, 'log'));
    const chunks = text(lines, workload);
    await (workload.gzip ? pipeline(chunks, createGzip({ level: 1 }), log) : pipeline(chunks, log));
    writeFileSync(join(folder, 'weirgate.yaml'), workload.config ?? ONE_RULE);
    const probe = `process.on('exit', () => require('fs').writeFileSync('rss', String(process.resourceUsage().maxRSS)));`;
    writeFileSync(join(folder, 'probe.cjs'), probe);
    const runs = Array.from({ length: rounds }, () => {
      const started = performance.now();
      const output = execFileSync(
        process.execPath,
        ['-r', './probe.cjs', COMMAND, 'replay', 'log', '--json', ...(workload.flags ?? [])],
        {
          cwd: folder,
          maxBuffer: Infinity,
        },
      );
      const rate = (1000 * lines) / (performance.now() - started);
      const { requests, refused, late } = JSON.parse(String(output)) as Report;
      if (requests !== lines || late > 0 || (refused === 0) !== Boolean(workload.neverRepeats)) {
        throw new Error(`A wrong replay: ${requests} requests, ${refused} refused, ${late} late.`);
      }
      return { rate, megabytes: Number(readFileSync(join(folder, 'rss'), 'utf8')) / 1024 };
    });
    return { rate: median(runs.map(({ rate }) => rate)), megabytes: median(runs.map(({ megabytes }) => megabytes)) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const size = (lines: number) => `${lines / 1e6}M`;

function speed(work: string, { rate, megabytes }: { rate: number; megabytes: number }): Row {
  const weirgate = `${perSecond(rate)}, ${megabytes.toFixed(0)} MB`;
  return { work: `Replay, ${work}`, weirgate, peer: perSecond(TARGET), ratio: rate / TARGET };
}

export default async function* (): AsyncGenerator<Row> {
  const full = await measure(LINES, {}, ROUNDS);
  yield { ...speed(`${size(LINES)} combined lines, 100k clients`, full), target: { atLeast: 1 } };

  const fewer = LINES / 5;
  const short = await measure(fewer, {}, 1);
  yield {
    work: `Replay, peak memory for ${size(LINES)} lines`,
    weirgate: `${full.megabytes.toFixed(0)} MB`,
    peer: `${short.megabytes.toFixed(0)} MB for ${size(fewer)}`,
    ratio: full.megabytes / short.megabytes,
  };

  const others: Record<string, Workload> = {
    '2,000 clients': { clients: 2000 },
    'three rules with bans': { config: THREE_RULES },
    'every client new': { neverRepeats: true },
    IPv6: { address: ipv6 },
    gzip: { gzip: true },
    'nginx JSON': { format: nginxJson },
    'Caddy JSON': { format: caddy },
    'in syslog': { format: (hit) => `Mar  1 00:00:00 web1 nginx[640]: ${combined(hit)}` },
    'in Docker JSON': { format: (hit) => dockerJson(combined(hit)) },
    '--log-format': { flags: ['--log-format', COMBINED_FORMAT] },
  };
  for (const [name, workload] of Object.entries(others)) {
    yield speed(`${size(fewer)} lines, ${name}, one round`, await measure(fewer, workload, 1));
  }
}
