import type { Engine } from '../engine/engine.ts';
import type { ListAccess } from '../engine/lists/list-editor.ts';
import { assignPlan, type PlanHolder, unassignPlan } from '../policy/plans.ts';
import type { PlanChange, PlanInput } from './api.ts';
import { afterRemoving, checkNoTerms, storedKeysOf, unreadEntries } from './clearing.ts';
import type { KnownRule } from './fleet.ts';
import { identify } from './secrecy.ts';
import { storedPlans } from './stored-counts.ts';
import { locate, type Location, type NamedClient, rulesToChange } from './targets.ts';
import { undoably } from './undo.ts';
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

async function changeUnderRules(
  engine: Engine,
  access: ListAccess,
  named: NamedClient,
  known: readonly KnownRule[],
  { plan, for: duration, anchor }: PlanInput,
): Promise<PlanChange> {
  const client = { ...named, rules: rulesToChange(named.rules, named.isRuleNamed) };
  const asKey = client.mayBeKey ? locate({ ...client, kind: 'key', isRuleNamed: false }) : [];
  const possible = [...locate(client), ...asKey];
  if (possible.length === 0) throw nothingCounts(named);
  const holder: PlanHolder = {
    locations: plan === null ? possible : await likelyLocations(engine, client, possible),
    isRuleNamed: client.isRuleNamed,
    rules: known.map(({ rule }) => rule),
  };
  let changed = true;
  if (plan === null) changed = await unassignPlan(access, holder);
  else await assignPlan(access, holder, plan, { for: duration, anchor });
  const usage = (await readUsage(engine, client)).flatMap((located) => located.usage);
  return { changed, usage: usage.filter(({ plans }) => plans !== undefined) };
}

/** The lists must be in sync. */
export function changePlan(engine: Engine, known: readonly KnownRule[], input: PlanInput): Promise<PlanChange> {
  if (input.plan === null) checkNoTerms(input);
  const keys = input.plan === null ? storedKeysOf(input, known) : [];
  const unread = unreadEntries(engine.lists, storedPlans(engine.lists, known), keys, input);
  return undoably(engine, async (access) => {
    const result = await afterRemoving(access, unread, async () =>
      changeUnderRules(engine, access, await identify(engine, input, known), known, input),
    );
    return { changed: unread.length > 0 || result!.changed, usage: result?.usage ?? [] };
  });
}
