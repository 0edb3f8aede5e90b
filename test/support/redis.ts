import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { freePort } from './ports.ts';
import { findRedis } from './redis-binary.ts';

/** A Redis server of a test's own, on a free loopback port, that saves nothing. */
export class RedisServer {
  readonly port: number;
  readonly url: string;
  readonly dir = mkdtempSync(join(tmpdir(), 'weirgate-redis-'));
  private readonly args: string[];
  private child: ChildProcess | undefined;
  private readonly killAtExit = () => this.child?.kill('SIGKILL');

  /** `config` holds lines of redis.conf. The server is not running until `start`. */
  constructor(port: number, config: string[] = [], flags: string[] = []) {
    this.port = port;
    this.url = `redis://127.0.0.1:${port}`;
    const file = join(this.dir, 'redis.conf');
    writeFileSync(file, [`port ${port}`, 'bind 127.0.0.1', `dir ${this.dir}`, ...config].join('\n'));
    this.args = [file, ...(flags.length > 0 ? flags : ['--save', ''])];
  }

  async start(program?: string) {
    const { path, env } = findRedis();
    const child = (this.child = spawn(program ?? path, this.args, { env, stdio: ['ignore', 'pipe', 'inherit'] }));
    process.once('exit', this.killAtExit);
    let log = '';
    await new Promise<void>((resolve, reject) => {
      child.stdout.on('data', (chunk) => {
        if (log.length < 100_000 && /ready to accept|Sentinel ID is/i.test((log += chunk))) resolve();
      });
      child.once('exit', () => reject(new Error(`Redis did not start:\n${log}`)));
    });
    return this;
  }

  /** Sends one command on a connection of its own. */
  async call(command: string, ...args: (string | number | Buffer)[]): Promise<any> {
    const client = new Redis(this.url, { maxRetriesPerRequest: 0, retryStrategy: null, disconnectTimeout: 10 });
    try {
      return await client.on('error', () => {}).call(command, ...args);
    } finally {
      client.disconnect();
    }
  }

  freeze() {
    this.child!.kill('SIGSTOP');
  }

  thaw() {
    this.child!.kill('SIGCONT');
  }

  /** Ends the process at once. `start` brings it back empty. */
  async kill() {
    const { child } = this;
    this.child = undefined;
    process.off('exit', this.killAtExit);
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }

  async stop() {
    await this.kill();
    rmSync(this.dir, { recursive: true, force: true });
  }
}

export async function startRedis(config: string[] = []) {
  return new RedisServer(await freePort(), config).start();
}
