import fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { plainPolicy } from './support/plain.ts';

const limit = '1000000/1s';
afterEach(() => vi.restoreAllMocks());

describe('addresses', () => {
  it.each([
    [
      '192.0.2.1',
      ['192.0.2.1', '::ffff:192.0.2.1', '::FFFF:c000:201', '0:0:0:0:0:ffff:192.0.2.1', '64:ff9b::c000:201'],
    ],
    ['192.0.2.2', ['::ffff:192.0.2.2']],
    ['2001:db8:0:100::/56', ['2001:db8:0:100::1', '2001:0DB8:0000:01ff:ffff::', '2001:db8:0:1ab::1%eth0']],
  ])('%s is the key of %j', (key, peers) => {
    const { keyOf } = plainPolicy({ limit });
    expect(peers.map((peer) => keyOf({ peer }))).toEqual(peers.map(() => key));
  });

  it('gives a thousand addresses of one /56 one counter, unless the prefix is changed', () => {
    const peers = Array.from({ length: 1000 }, (_, at) => ({ peer: `2001:db8:0:${(at % 250).toString(16)}::${at}` }));
    const admitted = (ipv6Prefix?: number) =>
      plainPolicy({ limit: '1/1m', ipv6Prefix })
        .statuses(...peers)
        .filter((status) => status === 200).length;
    expect([admitted(), admitted(64), admitted(128)]).toEqual([1, 250, 1000]);
  });

  it('has one key for every spelling of an IPv6 address', () => {
    const { keyOf } = plainPolicy({ limit, trustedProxies: 'platform', ipv6Prefix: 128 });
    const groups = fc.array(fc.oneof(fc.constant(0), fc.nat(0xffff)), { minLength: 7, maxLength: 7 });
    fc.assert(
      fc.property(groups, (rest) => {
        const long = [0x2001, ...rest].map((group) => group.toString(16).padStart(4, '0')).join(':');
        const short = new URL(`http://[${long}]`).hostname.slice(1, -1);
        for (const hop of [long, long.toUpperCase(), short, `[${short}]`, `[${long}]:443`]) {
          expect(keyOf({ peer: undefined, headers: { 'x-forwarded-for': hop } })).toBe(short);
        }
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  it('refuses a request with no address, and says once what to set', () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    expect(plainPolicy({ limit }).statuses({ peer: undefined }, { peer: 'unix' })).toEqual([400, 400]);
    expect(warn.mock.calls).toEqual([[expect.stringContaining(`trustedProxies: ['unix']`), expect.anything()]]);
    expect(plainPolicy({ limit, onMissingKey: 'skip' }).status({ peer: undefined })).toBe(200);
  });

  it('refuses a request whose connection broke before its address was read', () => {
    const { status } = plainPolicy({ limit, onMissingKey: 'skip', trustedProxies: ['unix', 'platform'] });
    expect(status({ peer: '', headers: { 'x-forwarded-for': '192.0.2.1' } })).toBe(403);
  });
});

it('denies exactly the addresses of overlapping ranges', () => {
  const near = fc.oneof(
    fc.nat(1023),
    fc.nat(1023).map((low) => 2 ** 32 - 1 - low),
    fc.integer({ min: 0, max: 2 ** 32 - 1 }),
  );
  const ranges = fc.array(
    fc.tuple(near, fc.oneof({ arbitrary: fc.integer({ min: 24, max: 32 }), weight: 30 }, fc.nat(32))),
    { maxLength: 60, size: 'max' },
  );
  const ipv4 = (address: number) => [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join('.');
  fc.assert(
    fc.property(ranges, fc.array(near, { minLength: 20, maxLength: 20 }), (list, others) => {
      const deny = list.flatMap(([base, bits]) => [`${ipv4(base)}/${bits}`, `2001::${ipv4(base)}/${96 + bits}`]);
      const { statuses } = plainPolicy({ limit, deny });
      for (const address of [...others, ...list.map(([base]) => base)]) {
        const isDenied = list.some(([base, bits]) => Math.clz32(base ^ address) >= bits);
        expect(statuses({ peer: ipv4(address) }, { peer: `2001::${ipv4(address)}` })).toEqual(
          isDenied ? [403, 403] : [200, 200],
        );
      }
    }),
    { seed: 3, numRuns: 100 },
  );
});

describe('proxies', () => {
  const behind = (header: string) => {
    const { keyOf } = plainPolicy({ limit, trustedProxies: ['10.0.0.0/8'], addressHeader: header });
    return (value: string, peer = '10.0.0.1') => keyOf({ peer, headers: { [header.toLowerCase()]: value } });
  };

  it.each([
    ['192.0.2.1', '192.0.2.1'],
    ['198.51.100.1, 192.0.2.1, 10.0.0.2,10.0.0.3', '192.0.2.1'],
    ['192.0.2.1:5001', '192.0.2.1'],
    ['[::ffff:192.0.2.1]:80, ,', '192.0.2.1'],
    ['10.0.0.3, 10.0.0.2', '10.0.0.3'],
    ['198.51.100.1, unknown, 10.0.0.2', '10.0.0.2'],
    ['192.0.2.01', '10.0.0.1'],
    ['', '10.0.0.1'],
  ])('reads X-Forwarded-For: %s as %s', (value, key) => {
    expect(behind('X-Forwarded-For')(value)).toBe(key);
  });

  it.each([
    ['for=198.51.100.1, For="192.0.2.1:80";proto=https, for=10.0.0.2', '192.0.2.1'],
    ['for="[2001:db8::1]:4711"', '2001:db8::/56'],
    ['for=192.0.2.1;host="a,for=198.51.100.1"', '192.0.2.1'],
    ['for=192.0.2.1;host="a\\";for=198.51.100.1"', '192.0.2.1'],
    ['for=198.51.100.1, for=_hidden', '10.0.0.1'],
    ['for=198.51.100.1, proto=https', '10.0.0.1'],
  ])('reads Forwarded: %s as %s', (value, key) => {
    expect(behind('Forwarded')(value)).toBe(key);
  });

  it('reads no header but the configured one, and that only from a proxy', () => {
    const { keyOf } = plainPolicy({ limit, trustedProxies: 'private', addressHeader: 'CF-Connecting-IP' });
    expect(keyOf({ peer: '::ffff:10.0.0.1', headers: { 'cf-connecting-ip': '192.0.2.1' } })).toBe('192.0.2.1');
    expect(keyOf({ peer: '10.0.0.1', headers: { 'x-forwarded-for': '192.0.2.1' } })).toBe('10.0.0.1');
    expect(keyOf({ peer: '198.51.100.1', headers: { 'cf-connecting-ip': '192.0.2.1' } })).toBe('198.51.100.1');
  });

  it('is unmoved by anything that a client puts on the left', () => {
    const [plain, standard] = [behind('X-Forwarded-For'), behind('Forwarded')];
    const forged = fc.string({ unit: fc.constantFrom('"', ',', ';', '\\', ' ', 'for=', '10.0.0.9', '203.0.113.9') });
    fc.assert(
      fc.property(forged, fc.nat(255), (left, octet) => {
        const client = `192.0.2.${octet}`;
        expect(plain(`${left}, ${client}, 10.0.0.2`)).toBe(client);
        expect(standard(`${left}, for="${client}";proto=http, for=10.0.0.2`)).toBe(client);
        expect(plain(left, client)).toBe(client);
      }),
      { seed: 2, numRuns: 1000 },
    );
  });

  it.each([
    [true],
    ['*'],
    [['0.0.0.0/0']],
    [['::/0']],
    [['::ffff:0:0/96']],
    [['0.0.0.0/1', '128.0.0.0/1']],
    [['2000::/3']],
    [Array.from({ length: 223 }, (_, at) => `${at + 1}.0.0.0/8`)],
  ])('refuses to trust everyone (%#)', (trustedProxies: any) => {
    expect(() => plainPolicy({ limit, trustedProxies })).toThrow(/^trustedProxies: this would let any client choose/);
  });

  it('says once that a private peer is forwarding, and never for a public one', () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const { ask } = plainPolicy({ limit });
    const headers = { 'x-forwarded-for': '192.0.2.9' };
    for (const request of [{ headers }, { peer: '10.0.0.1' }]) ask(request);
    expect(warn).not.toHaveBeenCalled();
    for (const peer of ['10.0.0.1', '10.0.0.2']) ask({ peer, headers });
    expect(warn.mock.calls).toEqual([[expect.stringContaining(`trustedProxies: ['10.0.0.1']`), expect.anything()]]);
  });
});

it.each([
  ['CloudFront-Viewer-Address', '2001:db8:a:1:2:3:4:5:51234', '2001:db8:a::/56'],
  ['CloudFront-Viewer-Address', '2001:db8:b::1:443', '2001:db8:b::/56'],
  ['CloudFront-Viewer-Address', '192.0.2.7:51234', '192.0.2.7'],
  ['X-Forwarded-For', '2001:db8:c:1:2:3:4:5:51234', '2001:db8:c::/56'],
])('reads %s: %s', (addressHeader, value, key) => {
  const { keyOf } = plainPolicy({ limit: '9/s', trustedProxies: 'private', addressHeader });
  expect(keyOf({ peer: '10.0.0.1', headers: { [addressHeader.toLowerCase()]: value } })).toBe(key);
});

it('warns of an untrusted proxy in the shared address space', () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  plainPolicy({ limit: '9/s' }).ask({ peer: '100.64.1.2', headers: { 'x-forwarded-for': '192.0.2.1' } });
  expect(warn.mock.lastCall![0]).toContain(`(or '100.64.0.0/10')`);
  warn.mockRestore();
});
