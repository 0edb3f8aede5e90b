import { expect, it } from 'vitest';
import { adviceOf } from '../../src/outbound/advice.ts';
import { START } from '../support/stores.ts';

const date = (ms: number) => new Date(START + ms).toUTCString();
const spent = (reset: string | number) => ({ 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': `${reset}` });

it.each<[number, Record<string, string>, number | undefined]>([
  [429, { 'retry-after': '7' }, 7000],
  [429, { 'retry-after': '0.25' }, 250],
  [429, { 'retry-after': '2, 5' }, 5000],
  [429, { 'retry-after': date(9000) }, 9000],
  [429, { 'retry-after': 'Monday, 05-Jan-26 00:00:09 GMT' }, 9000],
  [429, { 'retry-after': 'Mon Jan  5 00:00:09 2026' }, 9000],
  [429, { 'retry-after': date(-50_000), date: date(-60_000) }, 10_000],
  [429, { 'retry-after': '7', 'retry-after-ms': '120.5' }, 121],
  [429, { 'retry-after': '7', 'retry-after-ms': 'soon' }, 7000],
  [429, { 'retry-after': '7', ratelimit: '"a";r=0;t=30' }, 7000],
  [429, { 'retry-after': '9'.repeat(400) }, 3_600_000],
  [429, { 'retry-after': '-5' }, undefined],
  [429, { 'retry-after': 'maybe 2030' }, undefined],
  [429, { 'retry-after': date(-5000) }, undefined],
  [429, { 'x-ratelimit-reset': '4' }, 4000],
  [503, { 'retry-after': '7' }, 7000],
  [500, { 'retry-after': '7' }, undefined],
  [202, { 'retry-after': '7' }, undefined],
  [200, { ratelimit: '"day";r=9;t=900, "a,;r=5";r=0;t=3, "b";t=2;r=0' }, 3000],
  [200, { ratelimit: '"api";a=0;w=12' }, 12_000],
  [200, { ratelimit: 'limit=10, remaining=0, reset=6' }, 6000],
  [200, { ratelimit: '"api";r=1;t=12' }, undefined],
  [200, { ratelimit: '"slots";r=0' }, undefined],
  [200, { 'ratelimit-remaining': '0', 'ratelimit-reset': '8' }, 8000],
  [200, { 'x-ratelimit-remaining': '', 'x-ratelimit-reset': '8' }, undefined],
  [200, { 'x-ratelimit-remaining': '0, 70', 'x-ratelimit-reset': '1, 900' }, 1000],
  [200, spent(30), 30_000],
  [200, spent(START + 1500), 1500],
  [200, spent(START / 1000 - 5), undefined],
  [200, { ...spent(START / 1000 + 9), 'x-ratelimit-reset-after': '1.5' }, 1500],
  [403, spent(START / 1000 + 40), 40_000],
  [
    200,
    {
      'x-ratelimit-remaining-requests': '3',
      'x-ratelimit-reset-requests': '20m',
      'x-ratelimit-remaining-tokens': '0',
      'x-ratelimit-reset-tokens': '6m0.5s',
    },
    360_500,
  ],
  [
    200,
    {
      'anthropic-ratelimit-input-tokens-remaining': '0',
      'anthropic-ratelimit-input-tokens-reset': '2026-01-05T00:00:11Z',
    },
    11_000,
  ],
])('%i with %j pauses for %s', (status, headers, pauseMs) => {
  expect(adviceOf(new Response(null, { status, headers }), START).pauseMs).toBe(pauseMs);
});
