import { Readable } from 'node:stream';
import type { PolicyOptions } from '../../src/http/options.ts';
import type { LogEntry } from '../../src/replay/log/entry.ts';
import { parseLogFormat } from '../../src/replay/log/layouts/log-format.ts';
import { logReaderOf } from '../../src/replay/log/reading.ts';
import { Source } from '../../src/replay/log/source.ts';
import { replay, type ReplayOptions } from '../../src/replay/replay.ts';
import type { ReplayedRule, Report } from '../../src/replay/report.ts';

export const START = Date.UTC(2026, 2, 1);

export interface Hit {
  time: number;
  client: string;
  method: string;
  target: string;
  status: number;
}

export function hit(seconds: number, rest: Partial<Hit> = {}): Hit {
  return { time: START + seconds * 1000, client: '192.0.2.1', method: 'GET', target: '/', status: 200, ...rest };
}

const AGENT = 'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36';

export function combined({ time, client, method, target, status }: Hit) {
  const [, day, month, year, clock] = new Date(time).toUTCString().split(' ');
  const stamp = `${day}/${month}/${year}:${clock} +0000`;
  return `${client} - - [${stamp}] "${method} ${target} HTTP/1.1" ${status} 5120 "https://example.com/" "${AGENT}"`;
}

export function nginxJson({ time, client, method, target, status }: Hit, more: object = {}) {
  return JSON.stringify({
    time_iso8601: `${new Date(time).toISOString().slice(0, 19)}+00:00`,
    remote_addr: client,
    request: `${method} ${target} HTTP/1.1`,
    status: String(status),
    body_bytes_sent: '5120',
    http_user_agent: AGENT,
    ...more,
  });
}

export function caddy({ time, client, method, target, status }: Hit, headers: object = {}, more: object = {}) {
  const peer = { remote_ip: client, remote_port: '41342', proto: 'HTTP/1.1' };
  return JSON.stringify({
    level: 'info',
    ts: time / 1000,
    logger: 'http.log.access',
    msg: 'handled request',
    request: { ...peer, method, host: 'example.com', uri: target, headers: { 'User-Agent': [AGENT], ...headers } },
    duration: 0.0009,
    size: 5120,
    status,
    resp_headers: { Server: ['Caddy'] },
    ...more,
  });
}

/** A seeded source of numbers from 0 up to 1. */
export function seeded(seed: number) {
  return () => (seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}

export function logOf(content: string[] | Buffer, name = 'access.log', chunkBytes = 65_536) {
  const bytes = Buffer.isBuffer(content) ? content : Buffer.from(content.join('\n'));
  const chunks = Array.from({ length: Math.ceil(bytes.length / chunkBytes) }, (_, index) =>
    bytes.subarray(index * chunkBytes, (index + 1) * chunkBytes),
  );
  return { name, open: () => Readable.from(chunks) };
}

export function replayLines(lines: string[], policy: PolicyOptions<unknown>, options?: ReplayOptions) {
  return replay(logReaderOf([logOf(lines)]), policy, options);
}

export function ruleIn(report: Report, index = 0) {
  return report.rules[index] as ReplayedRule;
}

/** The requests in one log, with the `wanted` headers. */
export async function read(
  content: string[] | Buffer,
  wanted: string[] = [],
  { chunkBytes, format }: ReadOptions = {},
) {
  const source = new Source(logOf(content, 'a.log', chunkBytes), wanted, format ? parseLogFormat(format) : undefined);
  const entries: LogEntry[] = [];
  for await (const batch of source.batches) entries.push(...batch);
  return { source, entries };
}

interface ReadOptions {
  chunkBytes?: number;
  format?: string;
}

export function dockerJson(line: string, end = '\n', stream = 'stdout') {
  return JSON.stringify({ log: line + end, stream, time: '2026-03-01T00:00:09.123456789Z' });
}
