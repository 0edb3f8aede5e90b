// A server that decides a request every few milliseconds, and tells its parent the longest pause of its event loop.
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { parseConfig } from '../../dist/server/config/load.js';
import { startServer } from '../../dist/server/server.js';

const server = await startServer(parseConfig(process.argv[2]));
const request = { method: 'GET', url: '/', headers: {}, rawHeaders: [], socket: { remoteAddress: '192.0.2.1' } };
setInterval(() => void server.policy.evaluate(request), 5);

const delays = monitorEventLoopDelay({ resolution: 1 });
delays.enable();
process.on('message', () => {
  const entries = server.store.engine.lists.entries.size;
  process.send({ pauseMs: delays.max / 1e6, peakMb: process.resourceUsage().maxRSS / 1024, entries });
  delays.reset();
});
process.on('disconnect', () => process.exit());
process.send(server.urls.admin);
