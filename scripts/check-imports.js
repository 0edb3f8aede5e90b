// Fails if a file under src/ imports against the order of the layers, imports a package that its layer must not load,
// or is part of a circle of imports. Imports of types count too.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

/** From the bottom up. A layer may import those before it, and the packages named; without a list, any. */
const layers = {
  common: ['ipaddr.js'],
  algorithms: ['luxon'],
  options: ['valibot'],
  'list-files': [],
  overload: [],
  llm: [],
  'llm.ts': [],
  engine: [],
  'stores/memory': [],
  'stores/redis': ['ioredis'],
  policy: [],
  telemetry: [],
  'index.ts': [],
  'redis.ts': [],
  outbound: [],
  'outbound.ts': [],
  metrics: ['prom-client'],
  'metrics.ts': ['prom-client'],
  http: ['jose'],
  adapters: ['@nestjs/common', '@nestjs/core', 'rxjs', 'fastify-plugin', 'on-headers'],
  admin: [],
  replay: undefined,
  server: undefined,
  cli: undefined,
};

/** Layers that only these may import, so that a middleware loads neither the Redis client nor prom-client. */
const importedOnlyBy = {
  'stores/memory': ['stores/redis', 'index.ts', 'adapters', 'replay', 'server'],
  'stores/redis': ['redis.ts'],
  'redis.ts': ['server'],
  metrics: ['metrics.ts'],
  'metrics.ts': ['server'],
};

const order = Object.keys(layers);
const layerOf = (path) => order.find((layer) => path === layer || path.startsWith(`${layer}/`));
const importPattern = /^(?:import|export)\s+(type\s)?(?:[^'";]*?\sfrom\s+)?'([^']+)'|\bimport\('([^']+)'\)/gm;
const imports = new Map();
const faults = [];

function mayImport(layer, target) {
  const isBelow = order.indexOf(target) < order.indexOf(layer);
  return target === layer || (isBelow && (importedOnlyBy[target]?.includes(layer) ?? true));
}

for (const file of readdirSync('src', { recursive: true }).filter((path) => path.endsWith('.ts'))) {
  const path = file.replaceAll('\\', '/');
  const layer = layerOf(path);
  if (!layer) faults.push(`src/${path} is in no known layer`);
  imports.set(path, []);
  for (const [, typeOnly, fixed, dynamic] of readFileSync(`src/${path}`, 'utf8').matchAll(importPattern)) {
    const target = fixed ?? dynamic;
    const own = target.startsWith('.') ? posix.join(posix.dirname(path), target) : undefined;
    if (own) imports.get(path).push(own);
    const isPermitted = own
      ? mayImport(layer, layerOf(own))
      : typeOnly || target.startsWith('node:') || (layers[layer]?.includes(target) ?? true);
    if (!isPermitted) faults.push(`src/${path}: ${layer} may not import ${target}`);
  }
}

const visited = new Set();
function findCircles(path, trail) {
  if (trail.includes(path)) faults.push(`a circle: ${[...trail.slice(trail.indexOf(path)), path].join(' → ')}`);
  if (visited.has(path)) return;
  visited.add(path);
  for (const next of imports.get(path) ?? []) findCircles(next, [...trail, path]);
}
for (const path of imports.keys()) findCircles(path, []);

for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
