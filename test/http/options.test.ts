import { expect, it } from 'vitest';
import { rateLimit } from '../../src/adapters/node.ts';
import { memoryStore } from '../../src/index.ts';

const limit = '5/1m';

function errorOf(options: unknown) {
  try {
    rateLimit(options as any);
  } catch (error) {
    return error as Error & { code: string; path: unknown[] };
  }
  throw new Error('the policy was accepted');
}

it.each([
  [{ limit: '5' }, 'limit'],
  [{ match: '/login' }, 'match'],
  [{ match: { path: 'login' } }, 'match.path'],
  [{ match: { path: ['/a', '/files/*.png'] } }, 'match.path.1'],
  [{ match: { path: '/a?b=1' } }, 'match.path'],
  [{ match: { path: /login/ } }, 'match.path'],
  [{ match: { path: [] } }, 'match.path'],
  [{ match: { methods: ['PSOT'] } }, 'match.methods.0'],
  [{ match: { method: 'POST' } }, 'match.method'],
  [{ match: { host: 'https://a.example' } }, 'match.host'],
  [{ path: '/login' }, 'path'],
  [{ key: 'user' }, 'key'],
  [{ key: null }, 'key'],
  [{ key: ['ip', 'header:'] }, 'key.1'],
  [{ key: 'param:id', match: { path: ['/a/:id', '/b'] } }, 'key'],
  [{ publicKey: 'yes' }, 'publicKey'],
  [{ onMissingKey: 'allow' }, 'onMissingKey'],
  [{ cost: 1.5 }, 'cost'],
  [{ cost: { tokens: 1 } }, 'cost'],
  [{ quota: 'ten' }, 'quota'],
  [{ anchor: () => '2026-01-31' }, 'anchor'],
  [{ skip: 'never' }, 'skip'],
  [{ costHeader: 'x cost' }, 'costHeader'],
  [{ countStatuses: [401, 99] }, 'countStatuses.1'],
  [{ countStatuses: [] }, 'countStatuses'],
  [{ mode: 'dry' }, 'mode'],
  [{ mode: 'shadow', ban: { after: 0 } }, 'ban.after'],
  [{ name: 'first' }, 'name'],
])('names the rule and the field of %o', (fields, field) => {
  const error = errorOf({
    rules: [
      { name: 'first', limit },
      { name: 'second', limit, ...fields },
    ],
  });
  expect(error.path.join('.')).toBe(`rules.1.${field}`);
  expect(error.message).toMatch(/\(in rule '(first|second)'\)$/);
});

it.each([
  [undefined, /expected an object/],
  [{}, /give exactly one of limit and limits/],
  [{ windowMs: 900_000, max: 100 }, /limit: '100\/15m'/],
  [{ windowMs: 60_000, limit: 20 }, /limit: '20\/1m'/],
  [{ limit, keyGenerator: () => '' }, /^keyGenerator: .*Use key/],
  [{ limit, rules: [] }, /^limit: .*Move it into rules/],
  [{ rules: { api: { limit } } }, /^rules: expected a list/],
  [{ rules: [{ limit }], store: memoryStore() }, /^rules\.0\.name: a rule on a store needs a name/],
  [{ limit, store: {} }, /^store: /],
  [{ limit, deny: ['192.0.2.1', '192.0.2.0/33'] }, /^deny\.1: /],
  [{ limit, trustedProxies: 1 }, /^trustedProxies: /],
  [{ limit, addressHeader: 'X-Real-IP' }, /^addressHeader: .*Set trustedProxies/],
  [{ limit, ipv6Prefix: 0 }, /^ipv6Prefix: /],
  [{ limit, headers: 'draft-7' }, /^headers: expected one of/],
  [{ limit, body: 429 }, /^body: /],
  [{ limit, onRefused: 'log' }, /^onRefused: expected a function/],
])('explains %o', (options, message) => {
  expect(errorOf(options).message).toMatch(message);
});

it('names every mistake at once, an unknown option first', () => {
  const error = errorOf({
    ipv6Prefix: 0,
    rules: [
      { name: 'a', limit: '5', mode: 'dry' },
      { name: 'a', limit, kye: 'ip' },
    ],
  });
  expect([error.code, error.path]).toEqual(['UNKNOWN_OPTION', ['rules', 1, 'kye']]);
  expect(error.message.split('\n').map((line) => line.split(':')[0])).toEqual([
    'rules.1.kye',
    'ipv6Prefix',
    'rules.0.limit',
    'rules.0.mode',
    'rules.1.name',
  ]);
});

it('enforces limits whose names objects have too', () => {
  const { policy } = rateLimit({ limits: { constructor: limit, prototype: limit, toString: limit } });
  expect(policy.rules[0].byKey.limits.map(({ name }) => name)).toEqual(['constructor', 'prototype', 'toString']);
});

it('derives the same name for the same inline rule, and another for another', () => {
  const nameOf = (rule: object) => rateLimit({ store: memoryStore(), ...rule }).policy.rules[0].name;
  expect(nameOf({ limit, key: 'bearer' })).toBe(nameOf({ key: 'bearer', limit }));
  const rules = [
    { limit },
    { limit: '6/1m' },
    { limit, key: 'bearer' },
    { limit, key: () => 'a' },
    { limit, key: () => 'b' },
  ];
  expect(new Set(rules.map(nameOf)).size).toBe(rules.length);
});

it('refuses one name for two kinds of key on one store', () => {
  const store = memoryStore();
  rateLimit({ store, name: 'api', limit });
  expect(errorOf({ store, name: 'api', limit, key: 'query:id' }).code).toBe('NAME_CONFLICT');
});
