import { createHmac, randomUUID } from 'node:crypto';
import { Controller, Get } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { createLimiter, WeirgateError } from 'weirgate';
import { RateLimit, RateLimitModule } from 'weirgate/nest';
import { redisStore } from 'weirgate/redis';

const secret = randomUUID();

function tokenOf(sub: string) {
  const signed = [{ alg: 'HS256' }, { sub }].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'));
  return [...signed, createHmac('sha256', secret).update(signed.join('.')).digest('base64url')].join('.');
}

@Controller()
class Reports {
  @Get()
  @RateLimit({ key: 'jwt:sub', limit: '2/1h' })
  read() {
    return 'ok';
  }
}

test('limits a Nest application on Redis, by a verified token', async () => {
  const store = redisStore({ url: process.env.REDIS_URL!, prefix: randomUUID(), timeout: '5s' });
  const imports = [RateLimitModule.forRoot({ store, name: 'api', limit: '100/1m', jwt: { secret } })];
  const app = (await Test.createTestingModule({ imports, controllers: [Reports] }).compile()).createNestApplication();
  await app.listen(0, '127.0.0.1');
  const statuses: number[] = [];
  for (const user of ['a', 'a', 'a', 'b']) {
    statuses.push((await fetch(await app.getUrl(), { headers: { authorization: `Bearer ${tokenOf(user)}` } })).status);
  }
  await Promise.all([app.close(), store.close()]);
  expect(statuses).toEqual([200, 200, 429, 200]);
});

test('throws its own class of error', () => {
  expect(() => createLimiter({ limit: 'often' })).toThrow(WeirgateError);
});

test.each(['node', 'express', 'hono', 'koa', 'fetch', 'fastify', 'llm', 'metrics', 'outbound'])('loads %s', (entry) => {
  expect(Object.keys(require(`weirgate/${entry}`))).not.toEqual([]);
});
