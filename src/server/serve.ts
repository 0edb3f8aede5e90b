import { availableParallelism } from 'node:os';
import { LISTENERS } from './config/consistency.ts';
import { countRules, parseConfig } from './config/load.ts';
import { defaultStateFile } from './config/paths.ts';
import { ConfigError, readConfigFile } from './config/yaml-file.ts';
import { openLog } from './log.ts';
import { Reloader } from './reloader.ts';
import { startServer } from './server.ts';
import type { Service } from './service.ts';
import { WORKER_VARIABLE } from './workers/messages.ts';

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
  let service: Service;
  if (workers > 1) {
    service = await (await import('./workers/primary.ts')).startWorkers(workers, config, text, log);
  } else {
    const server = await startServer(config, { log, defaultStateFile: defaultStateFile(file) });
    server.monitor.watchProcess();
    service = server;
  }
  const reloader = new Reloader(service, file, text, log);

  let isStopping = false;
  const stop = (signal: string): void => {
    if (isStopping) process.exit(1);
    isStopping = true;
    log.info({ signal }, 'draining');
    reloader.stop();
    service.close().then(
      () => log.info('stopped'),
      (error: Error) => {
        log.error({ cause: error.message }, 'stopped with an error');
        process.exitCode = 1;
      },
    );
  };
  process.on('SIGTERM', stop).on('SIGINT', stop);
  process.on('SIGHUP', () => isStopping || reloader.reload(true));

  const store = config.redis ? 'redis' : 'memory';
  log.info({ ...service.urls, store, rules: countRules(config), workers }, 'listening');
  return { service, isTokenMade: config.admin !== undefined && config.admin.token === undefined };
}
