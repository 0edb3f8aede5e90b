import fc from 'fast-check';
import { expect, test } from 'vitest';
import { KeyIndex, NO_SLOT } from '../../src/common/key-index.ts';

test('finds what a Map does, through any adding and deleting', () => {
  const toggles = fc.array(fc.integer({ min: 0, max: 60 }), { minLength: 200, maxLength: 600 });
  const keys = Array.from({ length: 61 }, (_, number) => `user:${number}`);
  fc.assert(
    fc.property(toggles, (numbers) => {
      const [index, slots] = [new KeyIndex(), new Map<string, number>()];
      for (const key of numbers.map((number) => keys[number])) {
        const slot = slots.get(key);
        if (slot === undefined) slots.set(key, index.add(key));
        else if (slots.delete(key)) index.delete(slot);
      }
      expect(keys.map((key) => index.find(key))).toEqual(keys.map((key) => slots.get(key) ?? NO_SLOT));
      expect([index.size, new Set([NO_SLOT, ...slots.values()]).size - 1]).toEqual([slots.size, slots.size]);
    }),
    { seed: 1 },
  );
});
