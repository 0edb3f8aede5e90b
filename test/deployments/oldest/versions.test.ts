import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import Fastify from 'fastify';
import { expect, it } from 'vitest';
import { rateLimit } from '../../../src/adapters/fastify.ts';

const read = (path: string) => JSON.parse(readFileSync(new URL(path, import.meta.url), 'utf8'));

it('runs the lowest version of every peer dependency', () => {
  const { dependencies } = read('package.json');
  for (const [name, range] of Object.entries<string>(read('../../../package.json').peerDependencies)) {
    expect([name, dependencies[name]]).toEqual([name, `${range.slice(2)}.0.0`.split('.', 3).join('.')]);
  }
  expect(Fastify().version).toBe(dependencies.fastify);
});

it('stops the start on a Fastify that would ignore route limits', async () => {
  const app = createRequire(import.meta.url)('fastify-too-old')();
  await expect(app.register(rateLimit, { limit: '1/1m' }).ready()).rejects.toThrow(/expected '>=4.23.0'.*4.22.2/);
});
