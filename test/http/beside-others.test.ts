import { createServer } from 'node:http';
import fastifyRateLimit from '@fastify/rate-limit';
import express from 'express';
import { rateLimit as expressRateLimit } from 'express-rate-limit';
import Fastify from 'fastify';
import { describe, expect, it } from 'vitest';
import * as forExpress from '../../src/adapters/express.ts';
import * as forFastify from '../../src/adapters/fastify.ts';
import { listen } from './support/client.ts';

describe.each(['before', 'after'])('a shadow rule %s the old limiter', (order) => {
  const inOrder = <T>(ours: T, theirs: T) => (order === 'before' ? [ours, theirs] : [theirs, ours]);

  it(`leaves express-rate-limit's request.rateLimit alone`, async () => {
    let refused = 0;
    const ours = forExpress.rateLimit({ mode: 'shadow', limit: '1/1m', onShadowRefused: () => refused++ });
    const app = express().use(...inOrder<any>(ours, expressRateLimit({ limit: 2 })));
    app.use((request, response) => void response.json((request as any).rateLimit.used));
    const client = await listen(createServer(app));
    expect([(await client.send()).body, (await client.send()).body, refused]).toEqual(['1', '2', 1]);
    expect(await client.statuses('/')).toEqual([429]);
  });

  it(`leaves @fastify/rate-limit its routes' options`, async () => {
    const refused: unknown[] = [];
    const app = Fastify();
    const ours = { mode: 'shadow', limit: '2/1m', onShadowRefused: ({ rule }: any) => refused.push(rule) };
    for (const [plugin, options] of inOrder<any>([forFastify.rateLimit, ours], [fastifyRateLimit, { max: 9 }])) {
      await app.register(plugin, options);
    }
    const config: any = { rateLimit: { max: 3, timeWindow: '1 minute' }, weirgate: { mode: 'shadow', limit: '1/1m' } };
    app.get('/', { config }, async () => 'ok');
    app.get('/old', { config: { rateLimit: config.rateLimit } }, async () => 'ok');
    const statuses = [];
    for (let count = 0; count < 4; count++) statuses.push((await app.inject('/')).statusCode);
    expect(statuses).toEqual([200, 200, 200, 429]);
    expect(new Set(refused)).toEqual(new Set(['GET /', 'default']));
    expect((await app.inject('/old')).statusCode).toBe(200);
    expect((await app.weirgate.inspect('default', '127.0.0.1')).remaining).toBe(0);
  });
});
