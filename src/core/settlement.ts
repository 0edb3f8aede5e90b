import type { Check } from './check.ts';
import type { Amendment, Engine } from './store.ts';

/** Corrects each open charge to its actual cost, once. Leases, and charges with no actual cost, are left open. */
export function settleChecks(
  engine: Engine,
  checks: readonly Check[],
  actualCost: (check: Check) => number | undefined,
): void | Promise<void> {
  const amendments: Amendment[] = [];
  for (const check of checks) {
    const actual = check.open && !check.lease ? actualCost(check) : undefined;
    if (actual === undefined) continue;
    if (actual < check.cost) amendments.push({ verb: 'refund', check, amount: check.cost - actual });
    else if (actual > check.cost) amendments.push({ verb: 'charge', check, amount: actual - check.cost });
    else check.open = false;
  }
  return close(engine, amendments);
}

/** Ends the leases among the checks, once. */
export function releaseChecks(engine: Engine, checks: readonly Check[]): void | Promise<void> {
  const leased = checks.filter((check) => check.open && check.lease);
  return close(
    engine,
    leased.map((check) => ({ verb: 'refund', check, amount: check.cost })),
  );
}

function close(engine: Engine, amendments: Amendment[]): void | Promise<void> {
  if (amendments.length === 0) return;
  const done = engine.amend(amendments);
  for (const { check } of amendments) check.open = false;
  return done;
}
