import { describe, expect, test } from 'vitest';
import { createPolicy } from '../../src/adapters/shared/mount.ts';
import { Clients } from '../../src/replay/clients.ts';
import { logReaderOf } from '../../src/replay/log/reading.ts';
import { replay } from '../../src/replay/replay.ts';
import { caddy, combined, type Hit, hit, logOf, nginxJson, replayLines, ruleIn, seeded, START } from './logs.ts';

/** Five requests a second from 300 clients of very different appetites, up to a minute out of order. */
function traffic(count: number, seed: number) {
  const random = seeded(seed);
  return Array.from({ length: count }, (_, line) => {
    const client = Math.floor(300 * random() ** 3);
    return hit(Math.floor(line / 5 + 60 * random()), {
      client: `10.0.${client >> 8}.${client & 255}`,
      target: random() < 0.2 ? '/login' : `/page/${line}`,
      status: random() < 0.5 ? 401 : 200,
    });
  });
}

/** Counts the slow way, with nothing of the product's. */
function bruteForce(hits: Hit[], count: number, windowMs: number, isCharged: (hit: Hit) => boolean = () => true) {
  const clients = new Map<string, { asked: number[]; admitted: number[]; refused: number; peak: number }>();
  for (const request of hits.toSorted((a, b) => a.time - b.time)) {
    const client = clients.get(request.client) ?? { asked: [], admitted: [], refused: 0, peak: 0 };
    clients.set(request.client, client);
    client.asked = client.asked.filter((time) => time > request.time - windowMs);
    client.admitted = client.admitted.filter((time) => time > request.time - windowMs);
    client.peak = Math.max(client.peak, client.asked.length + 1);
    if (client.admitted.length >= count) client.refused++;
    else if (isCharged(request)) client.admitted.push(request.time);
    if (isCharged(request)) client.asked.push(request.time);
  }
  const all = [...clients.values()];
  const peaks = all.map(({ peak }) => peak).sort((a, b) => a - b);
  return {
    refused: all.reduce((sum, { refused }) => sum + refused, 0),
    clients: all.length,
    clientsRefused: all.filter(({ refused }) => refused > 0).length,
    limits: [{ peak: { p99: peaks[Math.ceil(peaks.length * 0.99) - 1], max: peaks.at(-1) } }],
  };
}

const at = (...seconds: number[]) => seconds.map((second) => combined(hit(second)));

describe('replay equals a brute-force count', () => {
  test.each([combined, nginxJson, caddy])('of a long log out of order (%#)', async (format) => {
    const hits = traffic(25_000, 1);
    const lines = hits.map((request) => format(request));
    const report = await replayLines(lines, { limit: '8/1m' });
    const expected = bruteForce(hits, 8, 60_000);
    expect(expected.refused).toBeGreaterThan(1000);
    expect(report).toMatchObject({ requests: 25_000, refused: expected.refused, late: 0, rules: [expected] });
    expect(report.timeline.refused.reduce((sum, count) => sum + count)).toBe(expected.refused);
  });

  test('of failed logins', async () => {
    const hits = traffic(5000, 2);
    const limit = { rate: '3/15m', algorithm: 'sliding-log' } as const;
    const report = await replayLines(hits.map(combined), { match: { path: '/login' }, limit, countStatuses: [401] });
    const logins = hits.filter(({ target }) => target === '/login');
    expect(ruleIn(report)).toMatchObject(bruteForce(logins, 3, 900_000, ({ status }) => status === 401));
  });

  test('of overlapping and rotated logs, named in any order', async () => {
    const hits = traffic(45_000, 3);
    const parts = [0, 1, 2].map((part) => hits.filter((_, line) => (line < 20_000 ? 2 : line % 2) === part));
    const report = await replay(logReaderOf(parts.map((part) => logOf(part.map(combined)))), { limit: '8/1m' });
    expect(report).toMatchObject({ late: 0, rules: [bruteForce(hits, 8, 60_000)] });
  });
});

test.each(['sliding-window', 'fixed-window'] as const)(
  'the %s limit said to spare 99% is the least',
  async (algorithm) => {
    const lines = traffic(4000, 4).map(combined);
    const run = async (count: number) =>
      ruleIn(await replayLines(lines, { limit: { rate: `${count}/5m`, algorithm } }));
    const { limits, clients } = await run(1);
    expect((await run(limits[0].peak.p99)).clientsRefused).toBeLessThanOrEqual(clients / 100);
    expect((await run(limits[0].peak.p99 - 1)).clientsRefused).toBeGreaterThan(clients / 100);
  },
);

describe('order', () => {
  const long = Array.from({ length: 20_000 }, (_, second) => combined(hit(second)));

  test('a line beyond the bound is used, and counted as late', async () => {
    expect(await replayLines([...long, ...at(5)], { limit: '1/s' })).toMatchObject({ requests: 20_001, late: 1 });
  });

  test('a wild date makes no other line late', async () => {
    const lines = [...long.slice(0, 18_000), ...at(1e9), ...long.slice(18_000)];
    expect(await replayLines(lines, { limit: '1/s' })).toMatchObject({ late: 0, refused: 0 });
  });

  test('logs joined in the wrong order are an error whose advice works', async () => {
    const lines = [...long.slice(1000), ...long.slice(0, 1000)];
    const error = await replayLines(lines, { limit: '1/s' }).catch((thrown) => thrown);
    const minutes = Number(/too far out of order.*--reorder (\d+)m/.exec(error.message)![1]);
    expect(await replayLines(lines, { limit: '1/s' }, { reorderMs: minutes * 60_000 })).toMatchObject({ refused: 0 });
  });
});

describe('the policy', () => {
  test('bans and escalates on the clock of the log, and a ban belongs to the rule that made it', async () => {
    const ban = { after: 2, within: '1m', for: '10m' };
    const report = await replayLines(at(0, 1, 2, 3, 601, 602, 603, 604, 1803, 1804), {
      rules: [
        { name: 'strict', limit: '1/1m', ban },
        { name: 'loose', limit: '100/1m' },
      ],
    });
    expect(report).toMatchObject({ allowed: 3, bans: 2, refusedByReason: { limited: 4, banned: 3 } });
    expect(ruleIn(report).hardestHit).toEqual([{ key: '192.0.2.1', requests: 10, refused: 7, bans: 2, peaks: [4] }]);
    expect(ruleIn(report, 1)).toMatchObject({ requests: 10, refused: 0, hardestHit: [] });
  });

  test('applies its lists, IPv6 prefixes, keys and shadow rules', async () => {
    const clients = ['2001:db8::1', '2001:db8::2', '192.0.2.9', '192.0.2.9', '203.0.113.1'];
    const lines = [...clients.map((client) => hit(0, { client })), hit(1, { target: '/api' })].map(combined);
    const report = await replayLines(lines, {
      allow: ['192.0.2.9'],
      deny: ['203.0.113.0/24'],
      rules: [
        { name: 'trial', limit: '1/1m', mode: 'shadow' },
        { name: 'user', match: { path: '/api' }, key: 'query:id', limit: '1/1m' },
      ],
    });
    expect(report).toMatchObject({ refused: 2, refusedByReason: { denied: 1, 'missing-key': 1 } });
    expect(report.rules).toMatchObject([{ refused: 1, hardestHit: [{ key: '2001:db8::/56' }] }, { invalidKey: 1 }]);
  });

  test('finds the client behind a trusted proxy, or says that it cannot', async () => {
    const line = combined(hit(0, { client: '10.0.0.1' }));
    const lines = [`${line} "192.0.2.1"`, `${line} "192.0.2.2"`, line];
    const report = await replayLines(lines, { trustedProxies: ['10.0.0.1'], limit: '1/1m' });
    expect(report).toMatchObject({ refused: 0, fromProxies: 1 });
  });

  test('charges logged costs, hides credentials and lets preflights pass', async () => {
    const request = (cost: number) =>
      caddy(hit(0), { 'X-Key': ['secret'] }, { resp_headers: { 'X-Cost': [`${cost}`] } });
    const preflight = caddy(hit(0, { method: 'OPTIONS' }), { Origin: ['a'], 'Access-Control-Request-Method': ['GET'] });
    const lines = [request(10), preflight, request(5), request(1)];
    const report = await replayLines(lines, { key: 'header:x-key', costHeader: 'X-Cost', limit: '10/1m' });
    expect(ruleIn(report)).toMatchObject({ requests: 3, refused: 2, limits: [{ peak: { max: 16 } }] });
    expect(JSON.stringify(report)).not.toContain('secret');
  });

  test.each([
    [{ key: 'bearer' }, 'the authorization header'],
    [{ key: 'cookie:id' }, 'the cookie header'],
    [{ match: { host: 'example.com' } }, 'the host'],
    [{ costHeader: 'X-Cost' }, 'the x-cost response header'],
    [{ limit: { algorithm: 'concurrency', max: 1 } }, 'when each request began and ended'],
  ] as const)('leaves out a rule that needs what the log lacks: %j', async (rule, what) => {
    const report = await replayLines(at(0, 0), { name: 'a', limit: '1/1m', ...rule });
    expect(report.refused).toBe(0);
    expect(report.rules).toEqual([{ name: 'a', replayable: false, reason: `The log does not record ${what}.` }]);
  });

  test('applies a rule to the lines that have what it needs', async () => {
    const lines = [...at(0, 0), combined(hit(0)).slice(0, -9)];
    const report = await replayLines(lines, { key: 'header:user-agent', limit: '1/1m' });
    expect(ruleIn(report)).toMatchObject({ requests: 2, refused: 1, linesLacking: 1 });
  });
});

test('too many clients are sampled, and the hardest hit stay exact', () => {
  const [rule] = createPolicy({ limit: '1/s' }, {} as never).rules;
  const clients = new Clients(rule.byKey.limits, 4000);
  const request = (key: string, now: number) => clients.request(key, rule.keyFor(rule.byKey, key).checks, () => 1, now);
  for (let step = 0; step < 100_000; step++) {
    const now = START + 10 * step;
    request(`client ${step % 50_000}`, now);
    if (step % 20_000 === 0) clients.refuse(request('abuser', now), 'abuser');
  }
  expect(clients.isSampled).toBe(true);
  expect(clients.count() / 50_000).toBeCloseTo(1, 1);
  expect(clients.hardestHit(5)).toEqual([{ key: 'abuser', requests: 5, refused: 5, bans: 0, peaks: [1] }]);
});

test('lists the addresses and the networks that a scanner rule would have banned', async () => {
  const scan = (host: number, second: number) =>
    [0, 1, 2].map((page) => combined(hit(second, { client: `192.0.2.${host}`, target: `/${page}`, status: 404 })));
  const ban = { after: 1, within: '1m', for: '4h', network: { after: 2, within: '1h' } };
  const rule = { name: 'scanners', distinct: 'path', limit: '2/10m', countStatuses: [404], ban } as const;
  const report = await replayLines([...scan(1, 0), ...scan(2, 1), ...scan(3, 2)], { rules: [rule] });
  expect(report.rules[0]).toMatchObject({
    bans: 3,
    limited: 2,
    banned: 3,
    firstBans: [{ key: '192.0.2.1', forMs: 14_400_000 }, { key: '192.0.2.2' }, { key: '192.0.2.0/24' }],
    limits: [{ peak: { max: 3 } }],
  });
});
