// Fails if a file under src/ imports against the direction of the layers, or a package that its layer must not load.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

const engine = ['core', 'algorithms'];
const library = ['stores', 'index.ts', 'redis.ts', ...engine];

/** For each layer: the other layers, and the packages, that it may import. Type-only imports of packages are free. */
const layers = {
  algorithms: { layers: [], packages: ['luxon'] },
  core: { layers: ['algorithms'], packages: ['ipaddr.js'] },
  stores: { layers: engine, packages: [] },
  'stores/redis': { layers: ['stores', ...engine], packages: ['ioredis'] },
  'index.ts': { layers: ['stores', ...engine], packages: [] },
  'redis.ts': { layers: ['stores/redis', ...engine], packages: [] },
  http: { layers: engine, packages: [] },
  adapters: { layers: ['http', 'index.ts', ...engine], packages: ['@nestjs/common', '@nestjs/core', 'rxjs'] },
  'metrics.ts': { layers: ['http', ...engine], packages: ['prom-client'] },
  replay: { layers: ['adapters', 'http', ...library] },
  server: { layers: ['metrics.ts', 'stores/redis', 'adapters', 'http', ...library] },
  cli: { layers: ['server', 'replay', 'adapters', 'http', ...library] },
};

const layerOf = (path) => (path.startsWith('stores/redis/') ? 'stores/redis' : path.split('/')[0]);
const importPattern = /^(?:import|export)\s+(type\s)?(?:[^'";]*?\sfrom\s+)?'([^']+)'|\bimport\('([^']+)'\)/gm;
const faults = [];

for (const file of readdirSync('src', { recursive: true }).filter((path) => path.endsWith('.ts'))) {
  const path = file.replaceAll('\\', '/');
  const layer = layerOf(path);
  const allowed = layers[layer];
  if (!allowed) {
    faults.push(`src/${path}: ${layer} is not a known layer`);
    continue;
  }
  for (const [, typeOnly, fixed, dynamic] of readFileSync(`src/${path}`, 'utf8').matchAll(importPattern)) {
    const target = fixed ?? dynamic;
    const permitted = target.startsWith('.')
      ? [layer, ...allowed.layers].includes(layerOf(posix.join(posix.dirname(path), target)))
      : typeOnly || target.startsWith('node:') || (allowed.packages?.includes(target) ?? true);
    if (!permitted) faults.push(`src/${path}: ${layer} may not import ${target}`);
  }
}

for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
