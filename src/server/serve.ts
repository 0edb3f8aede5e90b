import { destination, type Logger, pino, stdTimeFunctions } from 'pino';
import { LISTENERS } from './config/consistency.ts';
import { parseConfig } from './config/load.ts';
import { ConfigError, readConfigFile } from './config/yaml-file.ts';
import { Reloader } from './reloader.ts';
import { type Server, startServer } from './server.ts';

/** Past this much that nobody has read, log lines are dropped rather than kept in memory. */
const MAX_LOG_BACKLOG = 2 ** 24;

function openLog(level: string): Logger {
  const options = {
    level,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (name: string) => ({ level: name }) },
  };
  const log = pino(options, destination({ dest: process.stderr.fd, sync: false, maxLength: MAX_LOG_BACKLOG }));
  process.removeAllListeners('warning').on('warning', ({ message }) => log.warn(message));
  return log;
}

/**
 * Runs the server of a config file as this process's job: it logs to standard error, reloads when the file changes or
 * on SIGHUP, and drains on SIGTERM or SIGINT. Resolves once it is listening.
 */
export async function serve(file: string): Promise<{ server: Server; isTokenMade: boolean }> {
  const text = readConfigFile(file);
  const config = parseConfig(text, { file });
  if (!LISTENERS.some((name) => config[name])) {
    throw new ConfigError(file, 'there is nothing to serve. Add a gateway, check or admin section.');
  }
  const log = openLog(config.log?.level ?? 'info');
  const server = await startServer(config, { log });
  const reloader = new Reloader(server, file, text);

  let isStopping = false;
  const stop = (signal: string): void => {
    if (isStopping) process.exit(1);
    isStopping = true;
    log.info({ signal }, 'draining');
    reloader.stop();
    void server.close().then(() => log.info('stopped'));
  };
  process.on('SIGTERM', stop).on('SIGINT', stop);
  process.on('SIGHUP', () => isStopping || reloader.reload(true));

  server.monitor.watchProcess();
  log.info({ ...server.urls, store: server.store.engine.kind, rules: server.policy?.rules.length ?? 0 }, 'listening');
  return { server, isTokenMade: config.admin !== undefined && config.admin.token === undefined };
}
