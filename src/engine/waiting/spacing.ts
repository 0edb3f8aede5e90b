// Spacing spreads calls evenly over a limit's window. It is one more check in the same call: a token bucket whose units
// are microseconds. A call costs the interval that has to follow it, and fits once the last call's has passed.
import { defineLimit } from '../../options/limit.ts';
import { type Check, type Checks, createCheck } from '../check.ts';
import { decide } from '../decide.ts';
import type { Engine } from '../engine.ts';
import { applyLists } from '../lists/apply-lists.ts';
import { type Limit, limitWithId, type Rule } from '../rule.ts';
import type { WaitingCall } from './wait-queue.ts';

/** A longer window is a budget, which nobody wants spread over the hour or the day. */
const LONGEST_SPACED_MS = 60_000;

/** The window is stretched by this share, so that calls which are delayed unevenly on their way still fit in it. */
const MARGIN_SHARE = 0.05;
const LONGEST_MARGIN_MS = 500;

/** A call that is up to this late, as timers and round trips make it, does not delay those after it. */
const TOLERANCE_US = 10_000;

const REAL_TIME = defineLimit({ algorithm: 'token-bucket', count: 1_000_000, windowMs: 1000 });

function spacingLimit(spaced: Limit): Limit {
  return limitWithId(REAL_TIME, [spaced.id, 'spacing'].join('#'));
}

function spacingCheck(spacing: Limit, { rule, limit: { windowMs }, key, cost, count, capacity }: Check): Check {
  const stretchedMs = windowMs + Math.min(windowMs * MARGIN_SHARE, LONGEST_MARGIN_MS);
  // A cost that can never fit is refused by its own limit.
  const intervalUs = cost === 0 || cost > capacity ? 0 : Math.ceil((1000 * stretchedMs * cost) / count);
  return { ...createCheck(rule, spacing, key, intervalUs), capacity: intervalUs + TOLERANCE_US };
}

/** Gives a function that makes a rule's checks into a call that is spaced by the rates with the shortest window. */
export function spacedCalls(engine: Engine, rule: Rule): (checks: Checks) => WaitingCall {
  const rates = rule.limits.filter(({ algorithm }) => algorithm !== 'concurrency');
  const shortestMs = Math.min(LONGEST_SPACED_MS, ...rates.map(({ windowMs }) => windowMs));
  const spacings = rates
    .filter(({ windowMs }) => windowMs === shortestMs)
    .map((limit) => ({ index: rule.limits.indexOf(limit), spacing: spacingLimit(limit) }));

  function withSpacing(checks: Checks): Checks {
    const withQuotas = applyLists(engine.lists, checks, undefined, true, engine.now())?.checks ?? checks;
    return [...checks, ...spacings.map(({ index, spacing }) => spacingCheck(spacing, withQuotas[index]))];
  }

  return (checks) => ({
    checks: withSpacing(checks),
    // The key's quota may change while the call waits.
    decide: (attempt) => decide(engine, withSpacing(attempt.slice(0, checks.length)), 'retry'),
    waitsOut: ({ reason }) => reason !== 'banned',
  });
}
