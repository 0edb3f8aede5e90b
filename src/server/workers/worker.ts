import cluster from 'node:cluster';
import { once } from 'node:events';
import { parseConfig } from '../config/load.ts';
import { openLog } from '../log.ts';
import { type Server, startServer } from '../server.ts';
import type { ToPrimary, ToWorker } from './messages.ts';

function tell(message: ToPrimary): void {
  // If the primary is gone, Node ends this process.
  process.send!(message, undefined, undefined, () => {});
}

async function start(file: string, { first, latest, adminToken }: ToWorker & { type: 'start' }): Promise<Server> {
  const config = { ...parseConfig(first, { file }), policy: parseConfig(latest, { file }).policy };
  const server = await startServer(config, { log: openLog(config.log?.level), adminToken });
  server.monitor.watchProcess();
  return server;
}

/** Serves as one of several workers, until the primary says to drain. */
export async function work(file: string): Promise<undefined> {
  // A terminal sends these to every process. The primary acts on them for all.
  for (const signal of ['SIGINT', 'SIGHUP']) process.on(signal, () => {});
  const told = once(process, 'message');
  const starting = told.then(([message]) => start(file, message as ToWorker & { type: 'start' }));
  const whenStarted = (act: (server: Server) => unknown): void => void starting.then(act, () => {});
  const drain = (): void => whenStarted((server) => server.close().finally(() => cluster.worker!.disconnect()));
  const scrapes = new Map<number, (text: string) => void>();
  let lastScrape = 0;

  process.on('SIGTERM', drain).on('message', (message: ToWorker) => {
    if (message.type === 'drain') drain();
    if (message.type === 'reload') whenStarted((server) => server.reload(parseConfig(message.text, { file })));
    if (message.type === 'send-metrics')
      whenStarted(async ({ monitor }) =>
        tell({ type: 'metrics', id: message.id, metrics: await monitor.registry.getMetricsAsJSON() }),
      );
    if (message.type === 'all-metrics') {
      scrapes.get(message.id)!(message.text);
      scrapes.delete(message.id);
    }
  });
  tell({ type: 'ready' });

  try {
    const { monitor, urls } = await starting;
    monitor.scrape = () =>
      new Promise((resolve) => {
        scrapes.set(++lastScrape, resolve);
        tell({ type: 'send-all-metrics', id: lastScrape });
      });
    tell({ type: 'listening', urls });
  } catch (error) {
    tell({ type: 'failed', problem: (error as Error).message });
  }
}
