import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const CACHE = join(import.meta.dirname, '../../.cache/redis');
const FETCHED = join(CACHE, 'root/usr/bin/redis-server');
const PACKAGES = ['redis-server', 'redis-tools', 'libjemalloc2', 'liblzf1', 'libatomic1'];

export function onPath(...names: string[]) {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find((path) => existsSync(path));
}

/** Unpacks Debian's packages into the cache folder, with apt's state kept there too, so the system is not changed. */
function fetchRedis() {
  rmSync(CACHE, { recursive: true, force: true });
  for (const folder of ['lists/partial', 'archives/partial']) mkdirSync(join(CACHE, folder), { recursive: true });
  const run = (command: string, ...args: string[]) => execFileSync(command, args, { cwd: CACHE, stdio: 'pipe' });
  const apt = ['-qq', '-o', `Dir::State::Lists=${CACHE}/lists`, '-o', `Dir::Cache=${CACHE}`];
  run('apt-get', ...apt, 'update');
  run('apt-get', ...apt, 'download', ...PACKAGES);
  for (const file of readdirSync(CACHE).filter((name) => name.endsWith('.deb'))) run('dpkg', '-x', file, 'root');
}

/** `REDIS_SERVER` if set, else a server from PATH, else one fetched into `.cache`. */
export function findRedis(): { path: string; env: NodeJS.ProcessEnv } {
  const path = process.env.REDIS_SERVER || onPath('redis-server', 'valkey-server');
  if (path) return { path, env: process.env };
  try {
    if (!existsSync(FETCHED)) fetchRedis();
  } catch (cause) {
    const fix = '`sudo apt-get install redis-server`, `sudo dnf install valkey` or `brew install redis`';
    throw new Error(`Found no redis-server or valkey-server on PATH and could not fetch one. Run ${fix}.`, { cause });
  }
  const libraries = join(CACHE, 'root/usr/lib');
  const folders = readdirSync(libraries).map((folder) => join(libraries, folder));
  return { path: FETCHED, env: { ...process.env, LD_LIBRARY_PATH: folders.join(delimiter) } };
}
