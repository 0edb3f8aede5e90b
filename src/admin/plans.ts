import type { Engine } from '../engine/engine.ts';
import type { StoredPlanOptions } from '../engine/lists/stored-plans.ts';
import { assignPlan, type PlanHolder, unassignPlan } from '../policy/plans.ts';
import type { PlanChange } from './api.ts';
import type { KnownRule } from './fleet.ts';
import { locate, type Location, type NamedClient } from './targets.ts';
import { nothingCounts, readUsage } from './usage.ts';

/**
 * The rules that are likely to count the client or, if none of those has plans, all that could. Each definition of a
 * rule is among them, as during a roll-out only the newest may name a plan.
 */
async function likelyLocations(engine: Engine, client: NamedClient, possible: Location[]): Promise<Location[]> {
  const names = new Set((await readUsage(engine, client)).map(({ counting }) => counting.name));
  const likely = possible.filter(({ counting }) => names.has(counting.name));
  return likely.some(({ counting }) => counting.plans.length > 0) ? likely : locate(client);
}

/** A `plan` of null removes the stored one. */
export async function changePlan(
  engine: Engine,
  client: NamedClient,
  known: readonly KnownRule[],
  plan: string | null,
  options: StoredPlanOptions,
): Promise<PlanChange> {
  const asKey = client.mayBeKey ? locate({ ...client, kind: 'key', isRuleNamed: false }) : [];
  const possible = [...locate(client), ...asKey];
  if (possible.length === 0) throw nothingCounts(client);
  const holder: PlanHolder = {
    locations: plan === null ? possible : await likelyLocations(engine, client, possible),
    isRuleNamed: client.isRuleNamed,
    rules: known.map(({ rule }) => rule),
  };
  let changed = true;
  if (plan === null) changed = await unassignPlan(engine, holder);
  else await assignPlan(engine, holder, plan, options);
  const usage = (await readUsage(engine, client)).flatMap((located) => located.usage);
  return { changed, usage: usage.filter(({ plans }) => plans !== undefined) };
}
