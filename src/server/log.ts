import { destination, type Logger, pino, stdTimeFunctions } from 'pino';

/** Past this much that nobody has read, log lines are dropped rather than kept in memory. */
const MAX_LOG_BACKLOG = 2 ** 24;

/** The warnings that mean lost data. */
const GRAVE_WARNINGS = new Set<unknown>(['WEIRGATE_STATE_DAMAGED', 'WEIRGATE_STATE_UNSAVED']);

/** JSON lines on standard error, among which are the process's warnings. */
export function openLog(level = 'info'): Logger {
  const options = {
    level,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (name: string) => ({ level: name }) },
  };
  const log = pino(options, destination({ dest: process.stderr.fd, sync: false, maxLength: MAX_LOG_BACKLOG }));
  process.removeAllListeners('warning').on('warning', ({ message, code }: NodeJS.ErrnoException) => {
    log[GRAVE_WARNINGS.has(code) ? 'error' : 'warn'](message);
  });
  return log;
}
