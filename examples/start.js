// `npm start`: weirgate as a gateway in front of the example API. PORT and REDIS_URL are read by start.yaml.
import { join } from 'node:path';
import { serve } from '../dist/server/serve.js';
import { startApi } from './api.js';

const api = await startApi(0);
api.server.unref();
process.env.EXAMPLE_API_URL = api.url;

try {
  const { service } = await serve(join(import.meta.dirname, 'start.yaml'));
  const { gateway, admin } = service.urls;
  console.log(`
weirgate is guarding an example API, with its counters in ${process.env.REDIS_URL ? 'Redis' : 'memory'}.
Each user gets 5 requests a minute. Run this six times:

  curl -i '${gateway}/api/resource?user_id=42'

Dashboard: ${admin}/#token=${service.adminToken}
`);
} catch (error) {
  if (!error.code) throw error;
  console.error(`${error.message}\nThis example reads the variables PORT and REDIS_URL.`);
  process.exitCode = 1;
}
