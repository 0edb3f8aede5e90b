import { all } from '../common/maybe-promise.ts';
import { isRecord } from '../common/values.ts';
import type { Engine } from '../engine/engine.ts';
import { checkActualCost } from '../engine/settlement.ts';
import { Verdict } from '../engine/verdict.ts';
import { type PerLimit, valueFor } from '../options/take.ts';
import type { AppliedRule } from './decision.ts';
import type { PolicyRule } from './rule.ts';

/**
 * The decision that a handler gets where a rule with a cost, or a shadow rule, matched. A handler cannot tell whether
 * its rule is a shadow or has skipped the request, so what it reports must neither fail nor be charged to another rule.
 */
export class HandlerVerdict extends Verdict {
  readonly #matched: readonly PolicyRule[];
  readonly #applied: readonly AppliedRule[];

  constructor(engine: Engine, { results }: Verdict, matched: readonly PolicyRule[], applied: readonly AppliedRule[]) {
    super(engine, results);
    this.#matched = matched;
    this.#applied = applied;
  }

  override async settle(actual: PerLimit<number>): Promise<void> {
    const costly = this.#matched.filter(({ hasCost }) => hasCost);
    const labels = isRecord(actual) ? this.#matched.flatMap(({ byKey }) => byKey.limits.map(({ label }) => label)) : [];
    checkActualCost(actual, () => [
      ...labels,
      ...costly.flatMap(({ definition }) => Object.keys(definition.written.limits ?? {})),
    ]);

    const trips = this.#applied.map(({ rule, key, results }) =>
      this.settlement.settle(results, (check) => {
        if (!isRecord(actual))
          return costly.length === 0 || rule.isEstimate(key, check) ? (actual as number) : undefined;
        const { label, name } = check.limit;
        const isShortName = rule.hasCost && !Object.hasOwn(actual, label) && !labels.includes(name);
        return valueFor(actual, isShortName ? name : label) as number | undefined;
      }),
    );
    await all(trips);
  }
}
