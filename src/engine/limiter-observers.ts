import type { RefusalReason } from './refusal-reason.ts';
import type { Rule } from './rule.ts';

/** As much of a decision as every observer needs. A refusal is always a `Verdict`. */
interface Answer {
  readonly allowed: boolean;
  readonly reason?: RefusalReason;
  readonly degraded: boolean;
}

/** Is told the answer to each `take` and `wait`, with the stored key of its first limit. It must not throw. */
export type LimiterObserver = (decision: Answer, key: string) => void;

export function notify<A extends Answer>(observers: readonly LimiterObserver[], answer: A, key: string): A {
  for (let index = 0; index < observers.length; index++) observers[index](answer, key);
  return answer;
}

type ObserverFactory = (rule: Rule) => LimiterObserver;

/** Who is told the decisions of the limiters on one store object. Limiters of one name share their observers. */
export class LimiterObservers {
  private readonly byName = new Map<string, { rule: Rule; observers: LimiterObserver[] }>();
  private readonly factories = new Set<ObserverFactory>();

  /** The list grows when `watch` is called. */
  of(rule: Rule): readonly LimiterObserver[] {
    const known = this.byName.get(rule.name);
    if (known) return known.observers;
    const observers = [...this.factories].map((make) => make(rule));
    this.byName.set(rule.name, { rule, observers });
    return observers;
  }

  /** Makes an observer for each limiter, also for those that are yet to come. A second call changes nothing. */
  watch(make: ObserverFactory): void {
    if (this.factories.has(make)) return;
    this.factories.add(make);
    for (const { rule, observers } of this.byName.values()) observers.push(make(rule));
  }
}
