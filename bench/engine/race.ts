import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { RedisServer } from '../../test/support/redis.ts';
import { alternate, median, perSecond, type Row } from '../harness.ts';
import type { Round, Work } from './runner.ts';

export interface Result extends Round {
  /** Redis's own figures. */
  cpuMicros: number;
  commands: number;
  bytesPerKey: number;
}

/** A contender's name, with what it does differently from the others. */
export type Entry = { contender: string } & Partial<Work>;

export const ALL_ADMITTED = { count: 1e9, windowMs: 60_000 };

export function peers(...names: string[]): Record<string, Entry> {
  return Object.fromEntries(names.map((contender) => [contender, { contender }]));
}

export function ours(options: Partial<Work> = {}): Entry {
  return { contender: 'weirgate', ...options };
}

export async function startRunner({ contender, ...work }: Entry) {
  const execArgv = [...process.execArgv, '--expose-gc'];
  const child = fork(new URL('runner.ts', import.meta.url), [contender, JSON.stringify(work)], { execArgv });
  const failed = once(child, 'exit').then(([code]) =>
    Promise.reject(new Error(`${contender} ended with code ${code}`)),
  );
  const answer = async () => (await Promise.race([once(child, 'message'), failed]))[0] as Round;
  await answer();
  return { round: () => (child.send('run'), answer()), stop: () => child.disconnect() };
}

async function serverFigures(servers: RedisServer[]) {
  const text = (await Promise.all(servers.map((server) => server.call('info')))).join('\n');
  const sum = (field: string) =>
    [...text.matchAll(new RegExp(`^${field}[:=]([\\d.]+)`, 'gm'))].reduce(
      (total, [, value]) => total + Number(value),
      0,
    );
  const cpu = sum('used_cpu_sys') + sum('used_cpu_user');
  return { cpu, commands: sum('total_commands_processed'), bytes: sum('used_memory'), keys: sum('db0:keys') };
}

/**
 * Gives each entry's medians. Every round starts with no counters in Redis, and must admit all its calls, or at most
 * `admits` of them.
 */
export async function race(
  servers: RedisServer[],
  work: Omit<Work, 'urls'>,
  entries: Record<string, Entry>,
  admits?: number,
) {
  const urls = servers.map(({ url }) => url);
  const rounds: Record<string, () => Promise<Result>> = {};
  const runners = [];
  for (const [name, entry] of Object.entries(entries)) {
    const whole = { ...work, urls, ...entry };
    const runner = await startRunner(whole);
    runners.push(runner);
    rounds[name] = async () => {
      for (const server of servers) await server.call('flushall');
      const before = await serverFigures(servers);
      const round = await runner.round();
      const after = await serverFigures(servers);
      if (admits === undefined ? round.admitted !== whole.calls : round.admitted > admits) {
        throw new Error(`${name} admitted ${round.admitted} of ${whole.calls}`);
      }
      return {
        ...round,
        cpuMicros: ((after.cpu - before.cpu) * 1e6) / whole.calls,
        commands: (after.commands - before.commands) / whole.calls,
        bytesPerKey: (after.bytes - before.bytes) / after.keys,
      };
    };
  }
  const results = Object.entries(await alternate(rounds));
  for (const runner of runners) runner.stop();
  const middle = (all: Result[]) =>
    Object.fromEntries(
      Object.keys(all[0]).map((field) => [field, median(all.map((one) => one[field as keyof Result]))]),
    );
  return Object.fromEntries(results.map(([name, all]) => [name, middle(all) as unknown as Result]));
}

/** A row for `name` against the fastest of `rivals`. */
export function rateRow(
  work: string,
  results: Record<string, Result>,
  name: string,
  rivals: string[],
  atLeast?: number,
): Row {
  const [fastest] = rivals.toSorted((a, b) => results[b].rate - results[a].rate);
  return {
    work,
    weirgate: perSecond(results[name].rate),
    peer: `${perSecond(results[fastest].rate)} ${fastest}`,
    ratio: results[name].rate / results[fastest].rate,
    target: atLeast === undefined ? undefined : { atLeast },
  };
}
