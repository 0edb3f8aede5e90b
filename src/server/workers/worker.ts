import cluster from 'node:cluster';
import { parseConfig } from '../config/load.ts';
import { HttpError } from '../http-messages.ts';
import { openLog } from '../log.ts';
import { type Server, startServer } from '../server.ts';
import { Channel, type PrimaryCalls, type WorkerCalls } from './channel.ts';

/** Longer than the primary waits for any one worker. */
const RELAYED_MS = 5000;

/** Serves as one of several workers, until the primary says to drain. If the primary dies, Node ends this process. */
export function work(file: string): undefined {
  let begin!: WorkerCalls['start'];
  const starting = new Promise<Parameters<typeof begin>[0]>((resolve) => (begin = resolve)).then(start);
  const drain = async (): Promise<void> => (await starting).close().finally(() => cluster.worker!.disconnect());
  const primary = new Channel<WorkerCalls, PrimaryCalls>(cluster.worker!, {
    start: begin,
    drain,
    reload: async (text) => (await starting).reload(parseConfig(text, { file })),
    metrics: async () => (await starting).monitor.registry.getMetricsAsJSON(),
    useReceipt: async (call) => (await starting).useOwnReceipt?.(call),
  });

  async function scrape(): Promise<string> {
    const text = await primary.call('allMetrics', undefined, RELAYED_MS);
    if (text === undefined) throw new HttpError(503, `The other workers' metrics could not be had.`);
    return text;
  }

  async function start({ first, latest, adminToken }: Parameters<typeof begin>[0]): Promise<Server> {
    const config = { ...parseConfig(first, { file }), policy: parseConfig(latest, { file }).policy };
    const server = await startServer(config, { log: openLog(config.log?.level), adminToken });
    server.monitor.watchProcess();
    server.monitor.scrape = scrape;
    server.passReceiptOn = (call) => primary.call('useReceipt', call, RELAYED_MS);
    return server;
  }

  // A terminal sends these to every process. The primary acts on them for all.
  for (const signal of ['SIGINT', 'SIGHUP']) process.on(signal, () => {});
  process.on('SIGTERM', () => void drain().catch(() => {}));
  void starting.then(
    ({ urls }) => primary.call('listening', urls),
    (error: Error) => primary.call('failed', error.message),
  );
  void primary.call('ready');
}
