// Uses the parts that hold other libraries: the Redis client, IPv6 addresses, and tokens, which are loaded late.
import { createHmac, randomUUID } from 'node:crypto';
import { rateLimit } from 'weirgate/fetch';
import { redisStore } from 'weirgate/redis';

async function main() {
  const secret = randomUUID();
  const signed = [{ alg: 'HS256' }, { sub: 'a' }]
    .map((part) => btoa(JSON.stringify(part)).replaceAll('=', ''))
    .join('.');
  const headers = {
    authorization: `Bearer ${signed}.${createHmac('sha256', secret).update(signed).digest('base64url')}`,
    'x-forwarded-for': '2001:db8::1',
  };
  const store = redisStore({ url: process.env.REDIS_URL, prefix: randomUUID(), timeout: '5s' });
  const rules = [{ name: 'user', key: 'jwt:sub', limit: '2/1h' }];
  const limit = rateLimit({ store, rules, jwt: { secret }, trustedProxies: 'platform', onStoreError: 'deny' });
  const handle = limit(() => new Response());
  for (let call = 0; call < 3; call++) console.log((await handle(new Request('http://localhost', { headers }))).status);
  await store.close();
}

void main();
