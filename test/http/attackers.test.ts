import { createServer } from 'node:http';
import { describe, expect, it, vi } from 'vitest';
import { rateLimit } from '../../src/adapters/node.ts';
import { operationsOn } from '../../src/admin/operations.ts';
import { memoryStore } from '../../src/index.ts';
import { describeRule, ruleFromDescription } from '../../src/policy/description.ts';
import { fold } from '../../src/policy/fold.ts';
import { ownRedis, watched } from '../support/faults.ts';
import { stores, times } from '../support/stores.ts';
import { latch, listen } from './support/client.ts';
import { frameworks, serve } from './support/frameworks.ts';
import { plainPolicy } from './support/plain.ts';

const ban = { after: 1, within: '1m', for: '4h' };

describe.each(stores)('the scanner rule on %s', (_, open) => {
  const rule = () =>
    ({ name: 'scan', store: open(), distinct: 'path', limit: '5/10m', countStatuses: [404], ban }) as const;

  it('lets a parallel scan through to its limit, and serves a page with many parts', async () => {
    const app = await serve(frameworks.node, rule(), (url) => ({ status: url.includes('lost') ? 404 : 200 }));
    const statusesOf = (name: string) => times(40, async (index) => (await app.send(`/${name}${index}`)).status);
    expect(await statusesOf('part')).toEqual(Array(40).fill(200));
    expect(await times(40, async () => (await app.send('/lost')).status)).toEqual(Array(40).fill(404));
    expect((await statusesOf('lost')).filter((status) => status === 404)).toHaveLength(4);
    expect((await app.send('/part1')).status).toBe(403);
  });

  it('counts neither open streams nor requests that a browser has dropped', async () => {
    const limit = rateLimit(rule());
    let begun = 0;
    const { url, statuses } = await listen(
      createServer((request, response) =>
        limit(request, response, () => {
          begun++;
          if (request.url!.startsWith('/stream')) response.writeHead(200).write('open');
          else if (!request.url!.startsWith('/slow')) response.end();
        }),
      ),
    );
    const leave = new AbortController();
    for (let index = 0; index < 8; index++) await fetch(`${url}/stream${index}`, { signal: leave.signal });
    const dropped = times(5, (index) => fetch(`${url}/slow${index}`, { signal: leave.signal }).catch(() => {}));
    await vi.waitFor(() => expect(begun).toBe(13));
    leave.abort();
    await dropped;
    expect(await statuses('/next')).toEqual([200]);
  });

  it('serves a client whose slow requests fill the limit, and counts it afterwards', async () => {
    const slow = latch();
    const app = await serve(frameworks.node, rule(), (url) => (url.includes('poll') ? slow.wait() : { status: 404 }));
    const polls = times(5, (index) => app.send(`/poll${index}`));
    await vi.waitFor(() => expect(slow.entered).toBe(5));
    expect((await app.send('/lost')).status).toBe(404);
    slow.open();
    await polls;
    expect((await app.controls.inspect('127.0.0.1')).remaining).toBe(4);
  });

  it('bans nobody for what a page embeds, and limits that apart', async () => {
    const app = await serve(frameworks.node, rule(), (url) => ({ status: url === '/' ? 200 : 404 }));
    const images = Array.from({ length: 8 }, (_, index): any => [
      `/${index}.png`,
      { headers: { 'sec-fetch-dest': 'image' } },
    ]);
    expect(await app.statuses(...images, '/')).toEqual([...Array(5).fill(404), 429, 429, 429, 200]);
  });

  it('keeps a value that one request counts while another refunds it', async () => {
    const slow = latch();
    const app = await serve(frameworks.node, rule(), (url) => (url.includes('good') ? slow.wait() : { status: 404 }));
    const good = app.send('/a?good');
    await vi.waitFor(() => expect(app.handled).toHaveLength(1));
    await app.send('/a');
    slow.open();
    await good;
    expect((await app.controls.inspect('127.0.0.1')).remaining).toBe(4);
  });
});

describe('networks', () => {
  it('counts by /24 and /48, or as it is told', async () => {
    const { keyOf, inspect } = plainPolicy({ key: 'network', limit: '9/1m' });
    const peers = ['192.0.2.1', '::ffff:192.0.2.200', '2001:db8:1:ff00::1'];
    expect(peers.map((peer) => keyOf({ peer }))).toEqual(['192.0.2.0/24', '192.0.2.0/24', '2001:db8:1::/48']);
    expect([(await inspect('192.0.2.77')).remaining, (await inspect('192.0.2.0/24')).remaining]).toEqual([7, 7]);
    const wide = plainPolicy({ networkPrefix: { ipv4: 16 }, rules: [{ name: 'a', key: 'network', limit: '9/1m' }] });
    expect(peers.slice(1).map((peer) => wide.keyOf({ peer }))).toEqual(['192.0.0.0/16', '2001:db8:1::/48']);
  });

  it.each([
    ['192.0.2.', ''],
    ['2001:db8:0:', '00::1'],
  ])('bans %s for its banned addresses, but not its allowed ones or its trusted proxy', async (start, end) => {
    const at = (host: number) => ({ peer: `${start}${host}${end}` });
    const { statuses, allow } = plainPolicy({
      limit: '1/1m',
      ban: { ...ban, network: { after: 2, within: '1h' } },
      allow: at(7).peer,
      trustedProxies: at(8).peer,
    });
    await allow(at(9).peer);
    expect(statuses(at(1), at(1), at(3), at(2), at(2), at(4))).toEqual([200, 429, 200, 200, 429, 403]);
    const forwarded = { ...at(8), headers: { 'x-forwarded-for': at(5).peer } };
    expect(statuses(at(7), at(9), at(8), forwarded)).toEqual([200, 200, 200, 403]);
  });

  it('gives functions the resolved address', () => {
    const { keyOf } = plainPolicy({ key: (_, address) => `at ${address}`, limit: '1/1m', trustedProxies: '192.0.2.1' });
    expect(keyOf({ headers: { 'x-forwarded-for': '198.51.100.7' } })).toBe('at 198.51.100.7');
  });
});

describe('fold', () => {
  it.each([
    'ANNA.SS',
    ' anna.ss\t',
    'ａｎｎａ．ｓｓ',
    'Ánnà.ß',
    'A\u0301nna.ẞ',
    'an\u200bna.ss\u00a0',
    `${' '.repeat(5000)}anna.ss`,
  ])('makes one account of spelling %#', (spelling) => expect(fold(spelling)).toBe('anna.ss'));

  it('keeps different names apart', () => {
    expect(new Set(['ann', 'anna', 'an na', 'कम', 'कुम', 'はは', 'ばば'].map(fold)).size).toBe(7);
  });

  it(`applies to keys, to values and to an operator's text`, async () => {
    const { statuses, reset, ban: banKey } = plainPolicy({ key: 'query:user', fold: true, limit: '1/1m' });
    expect(statuses('/?user=S%C3%B8ren', '/?user=soren')).toEqual([200, 429]);
    await reset('SOREN');
    await banKey('Ann');
    expect(statuses('/?user=soren', '/?user=aNN')).toEqual([200, 403]);
    const values = plainPolicy({ distinct: 'query:user', fold: true, limit: '1/1m' });
    expect(values.statuses('/?user=Ann', '/?user=ann', '/?user=bob', '/')).toEqual([200, 200, 429, 400]);
  });
});

describe('knownDevices', () => {
  const RULE = {
    name: 'a',
    key: 'query:user',
    limit: '2/1h',
    countStatuses: [401],
    knownDevices: 'query:user',
  } as const;

  async function start(options: object = {}) {
    const app = await serve(frameworks.node, { ...RULE, ...options }, (url) => {
      const query = new URLSearchParams(url.split('?')[1]);
      return {
        status: Number(query.get('status')),
        headers: query.has('session') ? { 'set-cookie': 's=1' } : undefined,
      };
    });
    async function login(user: string, status = 200, cookie = '', path = '/login?') {
      const answer = await app.send(`${path}user=${encodeURIComponent(user)}&status=${status}`, {
        headers: { cookie },
      });
      return { status: answer.status, cookie: answer.headers['set-cookie']?.at(-1)!.split(';')[0] };
    }
    const lockOut = (user: string, cookie?: string) => times(2, () => login(user, 401, cookie));
    const enters = async (user: string, cookie?: string) => (await login(user, 200, cookie)).status === 200;
    return { ...app, login, lockOut, enters };
  }

  it('counts each browser apart, for each account that it has logged in to', async () => {
    const { login, lockOut, enters } = await start();
    const [phone, laptop] = [await login('ann'), await login('ann', 200, (await login('bob')).cookie)];
    await Promise.all([lockOut('ann'), lockOut('bob'), lockOut('ann', phone.cookie)]);
    const tries = [
      enters('ann'),
      enters('ann', phone.cookie),
      enters('ann', laptop.cookie),
      enters('bob', laptop.cookie),
    ];
    expect(await Promise.all(tries)).toEqual([false, false, true, true]);
  });

  it('gives nothing for a cookie that is forged, or is from another account or another page', async () => {
    const { login, lockOut, enters } = await start({ fold: true });
    const cookie = (await login('ann')).cookie!;
    const others = [
      await login('bob'),
      await login('ánn'),
      await login('ann\u00a0'),
      await login('ann', 200, '', '/login?_method=GET&'),
      await login('ann', 200, '', '/forgot?'),
    ].map((each) => each.cookie);
    await lockOut('ann');
    const forged = [
      cookie.replace(/=\d+/, '=17'),
      cookie.replace(/\.\d+\./, '.99999.'),
      'weirgate-device=%',
      cookie.slice(0, -3),
    ];
    for (const useless of [...others, ...forged]) expect(await enters('ann', useless), useless).toBe(false);
    expect(await enters('ANN', cookie)).toBe(true);
  });

  it('is good at one host, and gives an account only so many counters', async () => {
    const { login, lockOut, enters, send } = await start();
    const elsewhere = await send('/login?user=ann&status=200', { headers: { host: 'other.test' } });
    const cookies = [];
    for (let device = 0; device < 20; device++) cookies.push((await login('ann')).cookie);
    await lockOut('ann');
    expect(await enters('ann', elsewhere.headers['set-cookie']![0].split(';')[0])).toBe(false);
    let guesses = 0;
    for (const cookie of cookies)
      guesses += (await lockOut('ann', cookie)).filter(({ status }) => status === 401).length;
    expect(guesses).toBe(32);
  });

  it('stops counting an account against its address once it has been logged in to', async () => {
    const { login } = await start({ key: 'ip', distinct: 'query:user' });
    const statuses = [];
    for (const user of 'abcd') statuses.push((await login(user, 401)).status, (await login(user)).status);
    for (const user of 'xyz') statuses.push((await login(user, 401)).status);
    expect(statuses).toEqual([401, 200, 401, 200, 401, 200, 401, 200, 401, 401, 429]);
  });

  it('tells accounts apart by case unless it folds', async () => {
    const { login, lockOut, enters } = await start();
    await lockOut('ann');
    expect(await enters('ann', (await login('Ann')).cookie)).toBe(false);
  });

  it('takes a redirect for a login only if it starts a session', async () => {
    const { login } = await start();
    const answers = [
      await login('a', 302),
      await login('a', 400),
      await login('a', 308, '', '/?session&'),
      await login('a', 303, '', '/?session&'),
    ];
    expect(answers.map(({ cookie }) => cookie?.split('=')[0])).toEqual([undefined, undefined, 's', 'weirgate-device']);
  });

  it(`passes a global cap and an account's automatic ban, but not an operator's ban`, async () => {
    const { login, lockOut, enters, controls } = await start({
      ...Object.fromEntries(Object.keys(RULE).map((field) => [field, undefined])),
      rules: [
        { ...RULE, ban },
        { ...RULE, name: 'all', key: 'global' },
      ],
    });
    const { cookie } = await login('ann');
    await lockOut('ann');
    expect([await enters('ann'), await enters('ann'), await enters('bob'), await enters('ann', cookie)]).toEqual([
      false,
      false,
      false,
      true,
    ]);
    await controls.ban('ann');
    expect(await enters('ann', cookie)).toBe(false);
  });

  it('forgets a browser after a year', async () => {
    const clock = { now: Date.UTC(2026, 0) };
    const { login, lockOut, enters } = await start({ store: memoryStore({ clock: () => clock.now }) });
    const { cookie } = await login('ann');
    clock.now = Date.UTC(2027, 0, 3);
    await lockOut('ann');
    expect(await enters('ann', cookie)).toBe(false);
  });

  it('shares its secret between processes that begin at once, and stores it again after a loss', async () => {
    const redis = await ownRedis();
    const instance = () => start({ store: watched({ url: redis.url }).store });
    const [a, b] = await times(2, instance);
    const cookies = (await Promise.all([a.login('ann'), b.login('ann')])).map(({ cookie }) => cookie);
    await a.lockOut('ann');
    expect([await b.enters('ann', cookies[0]), await a.enters('ann', cookies[1]), await b.enters('ann')]).toEqual([
      true,
      true,
      false,
    ]);
    await redis.call('del', ...((await redis.call('keys', '*device-secrets')) as string[]));
    await a.enters('bob', cookies[0]);
    expect(await (await instance()).enters('ann', cookies[0])).toBe(true);
  });
});

it.each([
  [{ key: 'bearer', ban: { ...ban, network: { after: 2, within: '1h' } } }, /^ban\.network: .*key: ip/],
  [{ fold: true }, /^fold: /],
  [{ knownDevices: 'body:email' }, /^knownDevices: .*countStatuses/],
  [{ knownDevices: 'ip', countStatuses: [401] }, /^knownDevices: expected where a login/],
  [{ distinct: true }, /^distinct: expected what to count/],
  [{ distinct: 'param:id' }, /^distinct: .*needs :id/],
  [{ distinct: 'jwt:sub' }, /^jwt: /],
  [{ distinct: 'path', cost: 2 }, /^cost: /],
  [{ key: 'path' }, /^key: /],
])('refuses a rule that cannot work: %j', (options, message) => {
  expect(() => plainPolicy({ limit: '1/1m', ...(options as object) })).toThrow(message);
});

it('another process finds the same counters from the description', () => {
  const account = () => 'a';
  const options = { key: 'network', distinct: ['path', account], knownDevices: account, countStatuses: [401] } as const;
  const [rule] = plainPolicy({ limit: '1/1m', networkPrefix: { ipv4: 16 }, ...options }).policy.rules;
  const copy = ruleFromDescription(describeRule(rule));
  expect([copy.engineRules, copy.locate('192.0.2.1').key]).toEqual([rule.engineRules, '192.0.0.0/16']);
});

describe.each(stores)('the counters beside the usual one, on %s', (kind, open) => {
  async function start(rules: any[]) {
    const store = open();
    const app = await serve(frameworks.node, { store, rules }, (url) => ({ status: Number(/\d{3}$/.exec(url)![0]) }));
    const described = plainPolicy({ rules }).policy.rules.map(describeRule);
    const api = operationsOn(store.engine, () => described);
    const inUse = async (subject: string) =>
      (await api.inspect({ subject })).usage
        .filter(({ used }) => used > 0)
        .map(({ rule, countsBy, used }) => `${rule} ${countsBy.replace(/\d+/, 'N')} ${used}`)
        .sort();
    return { app, api, inUse };
  }

  it(`inspect and reset reach an account's browsers, and no other account's`, async () => {
    const failures = { limit: '2/1h', countStatuses: [401], fold: true, knownDevices: 'query:user' };
    const { app, api, inUse } = await start([
      { name: 'account', key: 'query:user', publicKey: false, ...failures },
      { name: 'network', key: 'network', ...failures },
    ]);
    async function browserOf(user: string) {
      const cookie = (await app.send(`/?user=${user}&status=200`)).headers['set-cookie']![0].split(';')[0];
      return async () => (await app.send(`/?user=${user}&status=401`, { headers: { cookie } })).status;
    }
    const [ann, bob] = [await browserOf('Ann'), await browserOf('bob')];
    expect([await ann(), await ann(), await ann(), await bob()]).toEqual([401, 401, 429, 401]);
    expect(await inUse('ann')).toEqual(['account device N 2', 'network device N 2']);
    const refusalsOf = async (subject: string) => (await api.history({ subject, only: 'refusals' })).events;
    // Middleware on a memory store records no refusals.
    expect([(await refusalsOf('ann')).length, await refusalsOf('bob')]).toEqual([kind === 'memory' ? 0 : 2, []]);

    await api.reset({ subject: 'ann' });
    expect([await inUse('ann'), await ann()]).toEqual([[], 401]);
    await api.reset({ subject: 'ann', rule: 'network' });
    expect(await inUse('ann')).toEqual(['account device N 1']);
    await app.controls.reset('account', 'ann');
    expect([await inUse('ann'), await inUse('bob')]).toEqual([[], ['account device N 1', 'network device N 1']]);
  });

  it('they reach what a page has embedded', async () => {
    const { app, api, inUse } = await start([{ name: 'scan', distinct: 'path', limit: '5/10m', countStatuses: [404] }]);
    for (const reset of [() => api.reset({ subject: '127.0.0.1' }), () => app.controls.reset('127.0.0.1')]) {
      await app.send('/404', { headers: { 'sec-fetch-dest': 'image' } });
      expect(await inUse('127.0.0.1')).toEqual(['scan ip, embedded 1']);
      await reset();
      expect(await inUse('127.0.0.1')).toEqual([]);
    }
  });
});
