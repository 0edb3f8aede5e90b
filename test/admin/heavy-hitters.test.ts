import { expect, onTestFinished, test, vi } from 'vitest';
import { TopClients, type HeavyHitters } from '../../src/telemetry/statistics/heavy-hitters.ts';

function seededTally() {
  let state = 20_260_105;
  const { random } = Math;
  Math.random = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  onTestFinished(() => void (Math.random = random));
  return new TopClients();
}

function hit(hitters: HeavyHitters, rule: string, key: string) {
  if (hitters.isDue()) hitters.sample(rule, key);
}

test('light traffic is counted exactly', () => {
  const tally = seededTally();
  for (let index = 0; index < 1000; index++) hit(tally.admitted, 'api', index % 4 === 0 ? 'a' : 'b');
  expect(tally.collect()).toEqual([
    ['api', 'b', 750, 0],
    ['api', 'a', 250, 0],
  ]);
});

test('a heavy client that comes late is found among a million others, in bounded space', () => {
  const tally = seededTally();
  const sample = vi.spyOn(tally.admitted, 'sample');
  let largest = 0;
  for (let second = 0; second < 10; second++) {
    for (let index = 0; index < 100_000; index++) {
      hit(tally.admitted, 'api', second >= 5 && index % 16 === 0 ? 'heavy' : `${second}-${index}`);
      largest = Math.max(largest, tally.admitted.hitters.size);
    }
    hit(tally.refused, 'api', 'rare');
    tally.collect();
  }
  const records = tally.collect();
  expect(records[0][1]).toBe('heavy');
  expect(records[0][2] / 31_250).toBeCloseTo(1, 1);
  expect(records).toContainEqual(['api', 'rare', 0, 10]);
  expect(records.length).toBeLessThanOrEqual(200);
  expect(largest).toBeLessThanOrEqual(2048);
  expect(sample.mock.calls.length).toBeLessThan(80_000);
});

test('a busy rule does not hide the clients of a quiet one', () => {
  const tally = seededTally();
  for (let index = 0; index < 900; index++) hit(tally.admitted, 'api', `user-${index % 300}`);
  hit(tally.admitted, 'login', 'quiet');
  expect(tally.collect()).toContainEqual(['login', 'quiet', 1, 0]);
});
