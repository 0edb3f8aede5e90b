import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import {
  createServer,
  type IncomingMessage,
  request,
  type RequestListener,
  type RequestOptions,
  type Server,
} from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished, vi } from 'vitest';
import { parseConfig } from '../../src/server/config/load.ts';
import { startServer } from '../../src/server/server.ts';

export const ROOT = join(import.meta.dirname, '../..');

// Whatever is started here ends with the test.

/** JSON is YAML too. */
export const configOf = (settings: object) => parseConfig(JSON.stringify(settings));

export async function serve(settings: object) {
  const server = await startServer(configOf({ drainTimeout: 100, ...settings }));
  onTestFinished(() => server.close());
  return server;
}

/** Puts a server on a free loopback port. */
export async function open(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { server, port, url: `http://127.0.0.1:${port}` };
}

export function startUpstream(listener: RequestListener = (_, response) => response.end('ok')) {
  return open(createServer(listener));
}

/** Unlike `fetch`, this sends any header and leaves `path` as it is. */
export async function call(url: string, { body, ...options }: RequestOptions & { body?: string | Buffer } = {}) {
  const [response] = (await once(request(url, { agent: false, ...options }).end(body), 'response')) as [
    IncomingMessage,
  ];
  return { status: response.statusCode!, headers: response.headers, body: await text(response), response };
}

export async function post(url: string, value: unknown, headers: Record<string, string> = {}) {
  const { status, body } = await call(url, { method: 'POST', body: JSON.stringify(value), headers });
  return { status, json: JSON.parse(body) };
}

export async function statuses(count: number, send: (index: number) => Promise<{ status: number }>) {
  const found: number[] = [];
  for (let index = 0; index < count; index++) found.push((await send(index)).status);
  return found;
}

/** Sends bytes, and gathers what comes back. */
export function raw(url: string, bytes: string) {
  const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  let received = '';
  socket
    .setEncoding('latin1')
    .on('data', (chunk) => (received += chunk))
    .write(bytes, 'latin1');
  return {
    socket,
    received: () => received,
    closed: new Promise<string>((done) => socket.on('close', () => done(received))),
  };
}

export function eventually<T>(check: () => T | Promise<T>, timeout = 20_000) {
  return vi.waitFor(check, { timeout, interval: 25 });
}

export function scratchFolder(files: Record<string, string | Buffer> = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'weirgate-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

export class Program {
  readonly child: ChildProcess;
  readonly exited: Promise<number | null>;
  stdout = '';
  stderr = '';

  constructor(command: string, args: string[], { env, ...options }: SpawnOptions = {}) {
    this.child = spawn(command, args, { ...options, env: { ...process.env, ...env } });
    this.child.stdout!.on('data', (chunk) => (this.stdout += chunk));
    this.child.stderr!.on('data', (chunk) => (this.stderr += chunk));
    this.exited = once(this.child, 'close').then(([code]) => code);
    onTestFinished(async () => {
      this.child.kill();
      await this.exited;
    });
  }

  async result() {
    return { code: await this.exited, stdout: this.stdout, stderr: this.stderr };
  }

  /** The first group of `pattern`, once it is on standard output. */
  printed(pattern: RegExp) {
    return eventually(() => pattern.exec(this.stdout)?.[1] ?? this.fail(`printed nothing like ${pattern}`));
  }

  accepts(port: number) {
    return eventually(async () => {
      const socket = connect(port, '127.0.0.1');
      await once(socket, 'connect').catch(() => this.fail(`does not listen on ${port}`));
      socket.destroy();
    }, 60_000);
  }

  private fail(problem: string): never {
    throw new Error(`${this.child.spawnfile} ${problem}:\n${this.stdout}${this.stderr}`);
  }
}

/** The built command. */
export function weirgate(args: string[], options?: SpawnOptions) {
  return new Program(process.execPath, [join(ROOT, 'dist/cli/main.js'), ...args], options);
}
