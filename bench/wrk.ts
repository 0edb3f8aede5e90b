import { type ChildProcess, execFile, fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

export const SECONDS = Number(process.env.SECONDS_PER_ROUND ?? 2);

export interface Shot {
  path: string;
  method?: string;
  headers?: Record<string, string>;
  body?: string;
}

/** ASCII as a Lua string. */
const quote = (text: string) => JSON.stringify(text);

function scriptFor(shots: Shot[]) {
  const calls = shots.map(({ method = 'GET', path, headers = {}, body }) => {
    const fields = Object.entries(headers).map(([name, value]) => `[${quote(name)}]=${quote(value)}`);
    return `add(${quote(method)}, ${quote(path)}, {${fields.join(',')}}, ${body === undefined ? 'nil' : quote(body)})`;
  });
  return `
    local shots, turn = {}, 0
    local function add(...) shots[#shots + 1] = wrk.format(...) end
    function init() ${calls.join('\n')} end
    function request() turn = turn % #shots + 1 return shots[turn] end
    function done(summary)
      local errors = summary.errors
      local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
      print(string.format('result %d %d %d', summary.requests, summary.duration, failed))
    end`;
}

/** Sends the shots in rotation over 128 connections. Throws if any fails or gets a status above 399. */
export async function wrk(url: string, shots: Shot[]) {
  const folder = mkdtempSync(join(tmpdir(), 'weirgate-wrk-'));
  try {
    const script = join(folder, 'shots.lua');
    writeFileSync(script, scriptFor(shots));
    const { stdout } = await promisify(execFile)('wrk', ['-t1', '-c128', `-d${SECONDS}s`, '-s', script, url]);
    const [requests, micros, failed] = /result (.*)/.exec(stdout)![1].split(' ').map(Number);
    if (failed > 0) throw new Error(`${failed} of ${requests} requests failed:\n${stdout}`);
    return { requests, rate: (requests / micros) * 1e6 };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Runs a server in a process of its own, without this one's loader. It must send its URL once it listens. */
export async function forkServer(file: URL, ...args: string[]): Promise<{ url: string; child: ChildProcess }> {
  const child = fork(file, args, { execArgv: [], env: { ...process.env, NODE_ENV: 'production' } });
  const [url] = await Promise.race([once(child, 'message'), once(child, 'exit')]);
  if (typeof url !== 'string') throw new Error(`${file.pathname} ${args.join(' ')} did not start`);
  return { url, child };
}
