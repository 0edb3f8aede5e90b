import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Cursor } from '../../src/common/cursor.ts';
import { SegmentedMap } from '../../src/common/segmented-map.ts';

const changes = fc.array(fc.tuple(fc.nat(20), fc.option(fc.nat())), { size: 'medium' });

function apply(map: Pick<Map<number, number>, 'delete'> & { set(key: number, value: number): unknown }, [key, value]) {
  if (value === null) map.delete(key);
  else map.set(key, value);
}

test('it holds what a Map holds', () => {
  fc.assert(
    fc.property(changes, (all) => {
      const [segmented, plain] = [new SegmentedMap<number, number>(3), new Map<number, number>()];
      for (const change of all) for (const map of [segmented, plain]) apply(map, change);
      expect([segmented.size, new Map(segmented)]).toEqual([plain.size, plain]);
      for (let key = 0; key <= 20; key++) expect(segmented.get(key)).toBe(plain.get(key));
    }),
  );
});

test('a round of a cursor meets every entry that stays, whatever else comes and goes', () => {
  fc.assert(
    fc.property(changes, changes, (before, meanwhile) => {
      const map = new SegmentedMap<number, number>(3);
      for (const change of before) apply(map, change);
      const missed = new Set(map.keys());
      const cursor = new Cursor<number, number>(map);
      for (let entry; (entry = cursor.next());) {
        missed.delete(entry[0]);
        for (const change of meanwhile.splice(0, 3)) {
          if (change[1] === null) missed.delete(change[0]);
          apply(map, change);
        }
      }
      expect([...missed]).toEqual([]);
    }),
  );
});
