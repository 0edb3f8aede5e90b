import type { RuleSummary } from './api.ts';
import type { KnownRule } from './fleet.ts';
import { summarise } from './summaries.ts';

/**
 * One for each way in which a name is defined, so that a difference between instances is seen. Definitions that differ
 * only in what they match count alike, and are one.
 */
export function summariseDefinitions(rules: readonly KnownRule[]): RuleSummary[] {
  const byName = new Map<string, Map<string, KnownRule[]>>();
  for (const known of rules) {
    const { name, mode, key, limits, ban } = summarise(known);
    const id = JSON.stringify([mode, key, Object.entries(limits).sort(byFirst), ban, known.description.plans]);
    const definitions = byName.get(name) ?? new Map<string, KnownRule[]>();
    byName.set(name, definitions.set(id, [...(definitions.get(id) ?? []), known]));
  }
  return [...byName.values()].flatMap((definitions) =>
    [...definitions.values()]
      .map((alike) => ({ ...summarise(alike[0]), instances: alike.reduce((sum, { instances }) => sum + instances, 0) }))
      .sort((a, b) => b.instances - a.instances)
      .map((summary) => (definitions.size > 1 ? { ...summary, hasConflict: true } : summary)),
  );
}

const byFirst = ([a]: [string, string], [b]: [string, string]): number => a.localeCompare(b);
