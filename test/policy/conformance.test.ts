// What a policy decides, whichever way the request comes in.
import { describe, expect, it } from 'vitest';
import { type Ask, type Settings, transports } from './transports.ts';

const ban = { after: 2, within: '1h', for: '1h' };
const byId = { key: 'query:id', limit: '1/1h' };

const scenarios: [string, Settings, [Ask, number][]][] = [
  [
    'counts each key and each rule apart',
    {
      rules: [
        { name: 'a', ...byId },
        { name: 'b', ...byId },
      ],
    },
    [
      [{ rule: 'a', id: 'x' }, 200],
      [{ rule: 'a', id: 'x', address: '192.0.2.2' }, 429],
      [{ rule: 'a', id: 'y' }, 200],
      [{ rule: 'b', id: 'x' }, 200],
    ],
  ],
  [
    'counts an IPv6 prefix, and a mapped address, as one client',
    { rules: [{ name: 'a', limit: '1/1h' }] },
    [
      [{ rule: 'a', address: '2001:db8::1' }, 200],
      [{ rule: 'a', address: '2001:db8::2' }, 429],
      [{ rule: 'a' }, 200],
      [{ rule: 'a', address: '::ffff:192.0.2.1' }, 429],
    ],
  ],
  [
    `applies the rule's cost and quota, and refuses what can never fit`,
    {
      rules: [
        { name: 'a', limit: '1/1h', quota: 6, cost: 3 },
        { name: 'b', limit: '2/1h', cost: 3 },
      ],
    },
    [
      [{ rule: 'a' }, 200],
      [{ rule: 'a' }, 200],
      [{ rule: 'a' }, 429],
      [{ rule: 'b' }, 429],
    ],
  ],
  [
    'lets allow win over deny, and denies under a shadow rule too',
    {
      allow: '192.0.2.1',
      deny: '192.0.2.0/24',
      rules: [
        { name: 'a', ...byId },
        { name: 'trial', ...byId, mode: 'shadow' },
      ],
    },
    [
      [{ rule: 'a', id: 'x' }, 200],
      [{ rule: 'a', id: 'x' }, 200],
      [{ rule: 'a', id: 'x', address: '192.0.2.2' }, 403],
      [{ rule: 'trial', id: 'x', address: '192.0.2.2' }, 403],
      [{ rule: 'a', id: 'x', address: '198.51.100.1' }, 200],
    ],
  ],
  [
    'refuses a banned address under every rule',
    {
      rules: [
        { name: 'a', limit: '1/1h', ban },
        { name: 'b', ...byId },
        { name: 'trial', ...byId, mode: 'shadow' },
      ],
    },
    [
      [{ rule: 'a' }, 200],
      [{ rule: 'a' }, 429],
      [{ rule: 'a' }, 429],
      [{ rule: 'a' }, 403],
      [{ rule: 'b', id: 'x' }, 403],
      [{ rule: 'trial', id: 'x' }, 403],
      [{ rule: 'b', id: 'x', address: '192.0.2.2' }, 200],
    ],
  ],
  [
    'refuses a banned key under the rules that count by it, but never under a shadow rule',
    {
      rules: [
        { name: 'a', ...byId, ban },
        { name: 'b', ...byId },
        { name: 'trial', ...byId, mode: 'shadow' },
      ],
    },
    [
      [{ rule: 'a', id: 'x' }, 200],
      [{ rule: 'a', id: 'x' }, 429],
      [{ rule: 'a', id: 'x' }, 429],
      [{ rule: 'b', id: 'x' }, 403],
      [{ rule: 'trial', id: 'x' }, 200],
      [{ rule: 'b', id: 'y' }, 200],
    ],
  ],
  [
    'neither refuses nor bans by a shadow rule',
    {
      rules: [
        { name: 'trial', limit: '1/1h', mode: 'shadow', ban },
        { name: 'a', limit: '1/1h' },
      ],
    },
    [...Array.from({ length: 4 }, (): [Ask, number] => [{ rule: 'trial' }, 200]), [{ rule: 'a' }, 200]],
  ],
];

describe.each(Object.entries(transports))('%s', (_name, transport) => {
  it.each(scenarios)('%s', async (_title, settings, steps) => {
    const asks = steps.map(([ask]) => ask);
    expect(await transport(settings, asks)).toEqual(steps.map(([, status]) => status));
  });
});
