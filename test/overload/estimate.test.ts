import { expect, it } from 'vitest';
import type { Slot } from '../../src/overload/slots.ts';
import { scenarios } from './scenarios.ts';
import { drive, pool, World } from './simulation.ts';

const SEED = Number(process.env.SEED ?? 1);

it.each(scenarios)('%s: at least %f', (_, least, run) => {
  expect(run(new World(SEED))).toBeGreaterThanOrEqual(least);
});

it('a shadow holds nothing back, and reports the excess by priority', () => {
  const world = new World(SEED);
  const work = pool(world, 10, () => world.spreads.uniform(20));
  const traffic = [
    { rate: 1400, work },
    { rate: 100, work, priority: 'critical' as const },
  ];
  const { served, shed } = drive(world, [world.instance({ isShadow: true })], traffic, 10_000);
  expect([served(), shed(1)]).toEqual([1, 0]);
  expect(shed(0)).toBeCloseTo(1000 / 1400, 1);
});

it.each([70, 100])('a limit is found for %d clients that start together and each wait for their answer', (clients) => {
  const world = new World(SEED);
  const [control, work] = [world.instance(), pool(world, 5, () => world.spreads.fixed(50))];
  const run = (slot: Slot) => work(() => (slot.release('succeeded'), world.after(1, send)));
  function send() {
    const slot = control.tryEnter();
    const onAnswer = (answer: unknown) => (typeof answer === 'object' ? run(answer as Slot) : world.after(200, send));
    if (slot) run(slot);
    else control.apply({ key: `${world.random()}`, priority: 'normal', isGone: () => false, onAnswer });
  }
  for (let client = 0; client < clients; client++) world.after(client / 10, send);
  world.runUntil(15_000);
  expect(control.status().limit).toBeLessThan(40);
});

it('the limit is lifted once the overload is over', () => {
  const world = new World(SEED);
  const control = world.instance();
  const limits: number[] = [];
  for (const at of [4000, 12_000]) world.after(at, () => limits.push(control.status().limit));
  drive(world, [control], [{ rate: 1500, work: pool(world, 10, () => 20) }], 5000);
  expect(limits[0]).toBeLessThan(100);
  expect([limits[1], control.status()]).toMatchObject([Infinity, { running: 0, waiting: 0 }]);
});
