import type { RefusalReason } from './refusal-reason.ts';
import type { Rule } from './rule.ts';

/** As much of a decision as every observer needs. A refusal is always a `Verdict`. */
interface Answer {
  readonly allowed: boolean;
  readonly reason?: RefusalReason;
  readonly degraded: boolean;
}

/** Is told the answer to each `take` and `wait`, with the key as the caller gave it. It must not throw. */
export type LimiterObserver = (decision: Answer, key: unknown) => void;

type ObserverFactory = (rule: Rule) => LimiterObserver;

/** Who is told the decisions of the limiters on one store object. Limiters of one name share their observers. */
export class LimiterObservers {
  private readonly byName = new Map<string, { rule: Rule; observers: LimiterObserver[] }>();
  private readonly factories = new Set<ObserverFactory>();

  /** The list grows when `watch` is called. */
  of(rule: Rule): readonly LimiterObserver[] {
    if (!this.byName.has(rule.name))
      this.byName.set(rule.name, { rule, observers: [...this.factories].map((make) => make(rule)) });
    return this.byName.get(rule.name)!.observers;
  }

  /** Makes an observer for each limiter, also for those that are yet to come. A second call changes nothing. */
  watch(make: ObserverFactory): void {
    if (this.factories.has(make)) return;
    this.factories.add(make);
    for (const { rule, observers } of this.byName.values()) observers.push(make(rule));
  }
}
