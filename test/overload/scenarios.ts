// Each scenario gives a share from 0 to 1, and has the least that is acceptable. That is lower for the hard cases: a
// slight overload of a fleet, a pool that serves few and uneven queries, a few slow requests among many others, and a dependency that slows by degrees.
import { drive, pool, type Work, type World } from './simulation.ts';

type Spread = keyof World['spreads'];
export const scenarios: [name: string, least: number, run: (world: World) => number][] = [];
const add = (...scenario: (typeof scenarios)[number]) => scenarios.push(scenario);
const roomy =
  (world: World, duration: () => number): Work =>
  (done) =>
    world.after(duration(), done);

for (const spread of ['fixed', 'uniform', 'exponential'] as Spread[]) {
  const database = (world: World, size: number, ms: number | (() => number)) =>
    pool(world, size, () => world.spreads[spread](typeof ms === 'number' ? ms : ms()));

  for (const times of [1.3, 3, 10]) {
    const overloaded = (world: World, instances = 1) => {
      const work = database(world, 10, 20);
      const traffic = [
        { rate: 500 * times - 50, work },
        { rate: 50, work, priority: 'critical' as const },
      ];
      return drive(
        world,
        Array.from({ length: instances }, () => world.instance()),
        traffic,
        20_000,
      );
    };
    add(`${spread}: ${times}× from a cold start`, 0.9, (world) => overloaded(world).goodput(3000, 6000) / 500);
    add(`${spread}: ${times}×, the critical requests`, 0.99, (world) => overloaded(world).served(1, 1000));
    add(
      `${spread}: ${times}× on 8 instances`,
      times < 2 ? 0.5 : 0.9,
      (world) => overloaded(world, 8).goodput(5000, 20_000) / 500,
    );
  }

  add(`${spread}: beside a greedy tenant`, 0.99, (world) => {
    const work = database(world, 10, 20);
    const polite = Array.from({ length: 10 }, (_, index) => ({ rate: 25, work, key: `${index}` }));
    const result = drive(world, [world.instance()], [...polite, { rate: 2500, work, key: 'greedy' }], 20_000);
    return polite.reduce((sum, _, kind) => sum + result.served(kind, 1000), 0) / polite.length;
  });

  for (const [size, ms, load] of [
    [10, 20, 0.7],
    [10, 20, 3],
    [100, 50, 0.7],
    [100, 50, 2],
  ]) {
    add(`${spread}: ${size} × ${ms} ms at ${load}× slows fivefold and recovers`, 0.85, (world) => {
      const capacity = (1000 * size) / ms;
      const work = database(world, size, () => (world.time > 10_000 && world.time < 25_000 ? 5 * ms : ms));
      const { goodput } = drive(world, [world.instance()], [{ rate: load * capacity, work }], 35_000);
      return Math.min(goodput(15_000, 25_000) / (capacity / 5), goodput(30_000, 35_000) / capacity / Math.min(1, load));
    });
  }

  for (const [size, ms, instances] of [
    [2, 2],
    [2, 200],
    [2, 2000],
    [20, 2],
    [20, 200],
    [20, 2000],
    [500, 50],
    [500, 300],
    [500, 2000],
    [200, 200, 8],
    [200, 1000, 4],
    [400, 100, 30],
  ]) {
    add(
      `${spread}: a pool of ${size} × ${ms} ms on ${instances ?? 1}`,
      size === 2 && spread === 'exponential' ? 0.65 : 0.85,
      (world) => {
        const [capacity, from] = [(1000 * size) / ms, Math.max(3000, 36 * ms)];
        const to = from + Math.max(3000, (size < 20 ? 200 : 60) * ms);
        const fleet = Array.from({ length: instances ?? 1 }, () => world.instance());
        const { goodput } = drive(world, fleet, [{ rate: 3 * capacity, work: database(world, size, ms) }], to);
        return goodput(from, to, Math.max(1000, (spread === 'exponential' ? 8 : 5) * ms)) / capacity;
      },
    );
  }

  for (const [quick, polls] of [
    [2000, 0],
    [0, 30],
  ]) {
    add(`${spread}: 3× beside ${quick} quick requests and ${polls} long polls a second`, 0.7, (world) => {
      const traffic = [
        { rate: (time: number) => (time > 20_000 ? 1500 : 200), work: database(world, 10, 20) },
        { rate: quick, work: roomy(world, () => 1) },
        { rate: polls, work: roomy(world, () => 15_000) },
      ];
      return drive(world, [world.instance()], traffic, 40_000).goodput(25_000, 40_000) / (500 + quick / 3);
    });
  }

  for (const timeoutMs of [0.01, 20, 100]) {
    add(`${spread}: critical requests on a pool with a timeout of ${timeoutMs} ms`, 0.85, (world) => {
      const work = pool(world, 10, () => world.spreads[spread](20), timeoutMs);
      const result = drive(
        world,
        [world.instance()],
        [
          { rate: 1400, work },
          { rate: 100, work, priority: 'critical' },
        ],
        20_000,
      );
      return Math.min(result.served(1), result.goodput(3000, 20_000) / 500);
    });
  }

  for (const [rate, ms] of [
    [10, 10_000],
    [30, 1000],
  ]) {
    add(`${spread}: healthy again after a spike, beside ${rate} requests a second of ${ms} ms`, 0.99, (world) => {
      const work = database(world, 5, 50);
      const traffic = [
        { rate: (time: number) => (time > 22_000 ? 60 : 0), work },
        { rate: (time: number) => (time > 22_000 ? 0 : time > 12_000 && time < 15_000 ? 360 : 60), work },
        { rate, work: roomy(world, () => ms) },
      ];
      return drive(world, [world.instance()], traffic, 50_000).served(0, 1000);
    });
  }

  add(`${spread}: healthy after an overload`, 0.999, (world) => {
    const work = database(world, 10, 20);
    const traffic = [
      { rate: (time: number) => (time < 5000 ? 2000 : 0), work },
      { rate: (time: number) => (time > 6000 ? 350 : 0), work },
    ];
    return drive(world, [world.instance()], traffic, 20_000).served(1, 1000);
  });

  add(`${spread}: healthy through bursts`, 0.999, (world) => {
    const rate = (time: number) => (time % 5000 > 4900 ? 2500 : 200);
    return drive(world, [world.instance()], [{ rate, work: database(world, 10, 20) }], 30_000).served();
  });

  for (const [size, ms] of [
    [10, 20],
    [10, 200],
    [50, 1000],
    [4, 100],
  ]) {
    add(
      `${spread}: healthy at 70% of ${size} × ${ms} ms, with mixed routes`,
      size * 1000 < 100 * ms ? 0.998 : 0.999,
      (world) => {
        const work = database(world, size, () => (world.random() < 0.9 ? ms / 2 : 5.5 * ms));
        return drive(world, [world.instance()], [{ rate: (700 * size) / ms, work }], 1500 * ms).served();
      },
    );
  }
}

for (const spread of ['fixed', 'uniform', 'exponential', 'lognormal'] as Spread[]) {
  for (const [rate, ms] of [
    [500, 20],
    [500, 100],
    [20, 200],
    [3000, 100],
    [100, 500],
  ]) {
    add(`${spread}: a dependency of ${ms} ms at ${rate}/s slows tenfold`, 0.97, (world) => {
      const work = roomy(world, () => world.spreads[spread](world.time > 5000 ? 10 * ms : ms));
      return drive(world, [world.instance()], [{ rate, work }], 5000 + Math.max(10_000, 60 * ms)).served();
    });
  }
  add(`${spread}: a dependency slows tenfold over 5 s`, 0.78, (world) => {
    const work = roomy(world, () => world.spreads[spread](100 + 0.18 * Math.max(0, Math.min(5000, world.time - 5000))));
    return drive(world, [world.instance()], [{ rate: 300, work }], 20_000).served();
  });
  for (const [rate, ...routes] of [
    [500, 5, 5, 5, 100, 800],
    [300, 2, 50, 500, 3000],
    [2000, 1000],
    [30, 10, 4000],
    [500, 5, 5, 5, 5, 5, 5, 5, 5, 50, 2000],
  ]) {
    add(`${spread}: a cold start at ${rate}/s on routes of ${[...new Set(routes)].join(', ')} ms`, 0.999, (world) => {
      const work = roomy(world, () => world.spreads[spread](routes[Math.floor(world.random() * routes.length)]));
      return drive(world, [world.instance()], [{ rate, work }], 20_000).served();
    });
  }
  add(`${spread}: traffic grows twentyfold, with room`, 0.999, (world) => {
    const work = roomy(world, () => world.spreads[spread](world.random() < 0.8 ? 20 : 1500));
    return drive(world, [world.instance()], [{ rate: (time) => (time > 8000 ? 1000 : 50), work }], 20_000).served();
  });
}

add('3× for five minutes on 6 instances, whose limits must not drift', 0.85, (world) => {
  const work = pool(world, 60, () => world.spreads.uniform(200));
  const fleet = Array.from({ length: 6 }, () => world.instance());
  return drive(world, fleet, [{ rate: 900, work }], 300_000).goodput(150_000, 300_000) / 300;
});

add('a bug that fails a third of all requests sheds next to none', 0.995, (world) => {
  const work: Work = (done) =>
    world.random() < 0.33 ? world.after(1, () => done(true)) : world.after(world.spreads.uniform(300), done);
  return 1 - drive(world, [world.instance()], [{ rate: 300, work }], 60_000).shed(0);
});
