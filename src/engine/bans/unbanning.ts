import { checksFor } from '../check.ts';
import type { Engine } from '../engine.ts';
import type { ListAccess } from '../lists/list-editor.ts';
import type { Entry } from '../lists/lists.ts';
import type { Rule } from '../rule.ts';

/**
 * Wraps `access` so that lifting an automatic ban also forgets the different values which earned it.
 * They would stand for a whole window, and the client's next new value would bring the ban back.
 */
export function resetDistinctOnUnban(
  engine: Engine,
  rules: () => readonly Rule[],
  access: ListAccess = engine,
): ListAccess {
  async function onLifted(entries: readonly Entry[]): Promise<void> {
    const counting = rules().filter(({ limits }) => limits[0].algorithm === 'distinct');
    const checks = entries.flatMap(({ rule: name, subject }) =>
      counting.filter((rule) => rule.name === name).flatMap((rule) => checksFor(rule, subject)),
    );
    await Promise.all(checks.map(async (check) => engine.counters.adjust({ verb: 'reset', check, amount: 0 })));
  }
  return { lists: access.lists, listStore: access.listStore, now: () => access.now(), onLifted };
}
