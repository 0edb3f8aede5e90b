import { describe, expect, it } from 'vitest';
import { type Check, createResult } from '../../src/engine/check.ts';
import type { Entry } from '../../src/engine/lists/lists.ts';
import { createLimiter, memoryStore } from '../../src/index.ts';
import { MemoryCounters } from '../../src/stores/memory/counters.ts';
import { counterRecords } from '../../src/stores/memory/file/counter-records.ts';
import { KnownCounters } from '../../src/stores/memory/known-counters.ts';
import { MemoryLists } from '../../src/stores/memory/lists.ts';
import { manualClock } from '../support/stores.ts';

function checksUnder(limit: string): (key: string) => Check {
  const store = memoryStore();
  createLimiter({ store, name: 'api', limit });
  const [sample] = store.engine.ruleNames.limits.values();
  return (key) => ({ ...sample, key });
}

describe('a table that is compacted', () => {
  const checkOf = checksUnder('100/1m');

  /** The counters of `usage` come after many that have been reset, so the next reading moves them. */
  function sparselyKnown(usage: Record<string, number>) {
    const clock = manualClock();
    const known = new KnownCounters(10_000, new MemoryCounters(10, clock), clock);
    const gone = Array.from({ length: 200 }, (_, index) => [`gone${index}`, 1] as const);
    for (const [key, used] of [...gone, ...Object.entries(usage)])
      known.noteResults([createResult(checkOf(key), used, 60_000, 0, clock.now)], false);
    for (const [key] of gone) known.noteAdjustment({ verb: 'reset', check: checkOf(key), amount: 0 }, 1, clock.now);
    return { known, now: clock.now };
  }

  it('while its busy counters are read gives each with its own usage', () => {
    const usage = { a: 70, b: 80, c: 90 };
    const { known } = sparselyKnown(usage);
    const found: Record<string, number> = {};
    for (const [check, charges] of known.busyCounters()) {
      known.peek([check]);
      found[check.key] = charges.reduce((sum, [, units]) => sum + units, 0);
    }
    expect(found).toEqual(usage);
  });

  it('while an adjustment is taken in still tells of a client that has become busy', () => {
    const { known, now } = sparselyKnown({ a: 1 });
    const told: string[] = [];
    known.newsObservers.add(({ key }) => told.push(key));
    known.noteAdjustment({ verb: 'charge', check: checkOf('a'), amount: 1 }, 90, now);
    expect(told).toEqual(['a']);
  });

  it.each(['all', 'changed'] as const)('while %s counters are saved loses none of them', (which) => {
    const clock = manualClock();
    const counters = new MemoryCounters(100_000, clock, 'changes');
    const checks = Array.from({ length: 10_000 }, (_, index) => checkOf(`k${index}`));
    for (const check of checks) counters.take([check], true);
    const [table] = counters.tables.all;
    const records = counterRecords(table, which, clock.now);
    const saved = new Set<string>(records.next().value[4]);
    expect(saved.size).toBeLessThan(checks.length / 2);

    const kept = checks.filter((_, index) => index % 10 === 0);
    for (const check of checks.filter((_, index) => index % 10 > 0))
      counters.adjust({ verb: 'reset', check, amount: 0 });
    counters.tables.compact();
    expect(table.slots.keys).toHaveLength(kept.length + 1);
    for (const record of records) for (const key of record[4]) saved.add(key);
    expect(kept.filter(({ key }) => !saved.has(key))).toEqual([]);
  });
});

describe('changes to one entry that wait for the disk together', () => {
  const place = { list: 'ban', scope: 'limiter:api', kind: 'key', subject: 'k' } as const;
  const banFor = (reason: string): Entry => ({ ...place, since: 1, until: Infinity, keepUntil: Infinity, reason });

  function listsWhoseCommits(...outcomes: ('succeed' | 'fail')[]) {
    const store = new MemoryLists(manualClock());
    store.putSoon(banFor('original'));
    store.keeper = {
      add: () => {},
      commit: () => (outcomes.shift() === 'fail' ? Promise.reject(new Error('the disk is full')) : Promise.resolve()),
    };
    return { store, reasons: () => [...store.lists.entries.values()].map(({ reason }) => reason) };
  }

  it.each([
    ['fail', 'fail', 'original'],
    ['fail', 'succeed', 'second'],
    ['succeed', 'fail', 'first'],
    ['succeed', 'succeed', 'second'],
  ] as const)('and %s and %s leave the %s', async (first, second, left) => {
    const { store, reasons } = listsWhoseCommits(first, second);
    await Promise.allSettled([store.edit([banFor('first')], []), store.edit([banFor('second')], [])]);
    expect(reasons()).toEqual([left]);
  });

  it('do not take back an automatic ban that came meanwhile', async () => {
    const { store, reasons } = listsWhoseCommits('fail');
    const lifting = store.edit([], [place]);
    store.putSoon(banFor('automatic'));
    await expect(lifting).rejects.toThrow('the disk is full');
    expect(reasons()).toEqual(['automatic']);
  });
});
