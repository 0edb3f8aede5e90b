import { availableParallelism } from 'node:os';
import type { Logger } from 'pino';
import { LISTENERS } from './config/consistency.ts';
import { type Config, countRules, parseConfig } from './config/load.ts';
import { defaultStateFile } from './config/paths.ts';
import { ConfigError, readConfigFile } from './config/yaml-file.ts';
import { openLog } from './log.ts';
import { Reloader } from './reloader.ts';
import { startServer } from './server.ts';
import type { Service } from './service.ts';
import { WORKER_VARIABLE } from './workers/channel.ts';

async function start(workers: number, config: Config, file: string, text: string, log: Logger): Promise<Service> {
  if (workers > 1) return (await import('./workers/primary.ts')).startWorkers(workers, config, text, log);
  const server = await startServer(config, { log, defaultStateFile: defaultStateFile(file) });
  server.monitor.watchProcess();
  return server;
}

async function close(service: Service, log: Logger): Promise<void> {
  try {
    await service.close();
    log.info('stopped');
  } catch (error) {
    log.error({ cause: (error as Error).message }, 'stopped with an error');
    process.exitCode = 1;
  }
}

/**
 * Runs the server of a config file as this process's job: it logs to standard error, reloads when the file changes or
 * on SIGHUP, and drains on SIGTERM or SIGINT. Resolves once it is listening; in a worker, to undefined.
 */
export async function serve(file: string): Promise<{ service: Service; isTokenMade: boolean } | undefined> {
  if (process.env[WORKER_VARIABLE] && process.send) return (await import('./workers/worker.ts')).work(file);
  const text = readConfigFile(file);
  const config = parseConfig(text, { file });
  if (!LISTENERS.some((name) => config[name])) {
    throw new ConfigError(file, 'there is nothing to serve. Add a gateway, check or admin section.');
  }
  const log = openLog(config.log?.level);
  const workers = config.workers === 'auto' ? availableParallelism() : (config.workers ?? 1);
  const starting = start(workers, config, file, text, log).then((service) => ({
    service,
    reloader: new Reloader(service, file, text, log),
  }));

  // A signal that comes during the start takes effect after it.
  const whenStarted = (act: (started: Awaited<typeof starting>) => unknown): void => void starting.then(act, () => {});
  let isStopping = false;
  const stop = (signal: string): void => {
    if (isStopping) process.exit(1);
    isStopping = true;
    log.info({ signal }, 'draining');
    whenStarted(({ service, reloader }) => {
      reloader.stop();
      return close(service, log);
    });
  };
  process.on('SIGTERM', stop).on('SIGINT', stop);
  process.on('SIGHUP', () => whenStarted(({ reloader }) => isStopping || reloader.reload(true)));

  const { service } = await starting;
  const store = config.redis ? 'redis' : 'memory';
  log.info({ ...service.urls, store, rules: countRules(config), workers }, 'listening');
  return { service, isTokenMade: config.admin !== undefined && config.admin.token === undefined };
}
