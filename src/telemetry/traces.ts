import type { Engine } from '../engine/engine.ts';
import type { LimiterObserver } from '../engine/limiter-observers.ts';
import type { Rule } from '../engine/rule.ts';
import type { Policy } from '../policy/policy.ts';
import { forEachRefusal } from './refusal.ts';

// Every copy of @opentelemetry/api 1.x in a process shares its state under these names. Reading them takes no import,
// which a bundler would have to resolve even where the package is missing.
const API = Symbol.for('opentelemetry.js.api.1');
const SPAN = Symbol.for('OpenTelemetry Context Key SPAN');

interface Span {
  setAttributes(attributes: Record<string, string | undefined>): unknown;
}

interface Globals {
  [API]?: { context?: { active(): { getValue(key: symbol): Span | undefined } } };
}

function activeSpan(): Span | undefined {
  return (globalThis as Globals)[API]?.context?.active().getValue(SPAN);
}

function mark(span: Span | undefined, rule: string | undefined, reason: string): void {
  span?.setAttributes({ ...(rule !== undefined && { 'weirgate.rule': rule }), 'weirgate.reason': reason });
}

/** Puts the rule and the reason of each refusal on the active span. Of several rules, the first that refused. */
export function tracePolicy(policy: Policy): void {
  if (!policy.engine.telemetry) return;
  policy.requestObservers.push((decision, client) => {
    const span = decision.reason === undefined ? undefined : activeSpan();
    if (!span) return;
    let first: string | undefined;
    forEachRefusal(decision, client, ({ rule }) => (first ??= rule));
    mark(span, first, decision.reason!);
  });
}

function tracerFor({ name }: Rule): LimiterObserver {
  return ({ reason }) => reason !== undefined && mark(activeSpan(), name, reason);
}

export function traceLimiters(engine: Engine): void {
  if (engine.telemetry) engine.limiterObservers.watch(tracerFor);
}
