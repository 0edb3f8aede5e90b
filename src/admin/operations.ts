import type { AddressRange } from '../common/address.ts';
import { digest, readKey } from '../common/keys.ts';
import { checkOptions } from '../common/values.ts';
import { resetDistinctOnUnban } from '../engine/bans/unbanning.ts';
import type { Engine } from '../engine/engine.ts';
import { type ListAccess, LISTING_FIELDS } from '../engine/lists/list-editor.ts';
import type { RuleDescription } from '../policy/description.ts';
import type { Addition, AdminApi, Inspection, Lifting, LiftInput, ListingInput, Target, Usage } from './api.ts';
import { entriesNaming, listingOf } from './entries.ts';
import { Fleet, type KnownRule } from './fleet.ts';
import { historyOperations } from './history.ts';
import { importOperations } from './import-operations.ts';
import { addToList, entriesFor, liftFromList, removeEntry } from './list-changes.ts';
import { type List, listingPage, planPage, quotaPage } from './listings.ts';
import { isMistypedAddress } from '../list-files/mistyped.ts';
import { changePlan } from './plans.ts';
import { changeQuota, changeQuotaForAll } from './quotas.ts';
import { type IdentifiedClient, identify, policySubjects } from './secrecy.ts';
import { trafficOperations } from './statistics.ts';
import { limiterNames, readClient, TARGET_FIELDS } from './targets.ts';
import { undo, undoably } from './undo.ts';
import { readAllUsage, resetClient } from './usage.ts';

/** Of more limiters than this, a look-up shows only those that have something to tell about the client. */
const IDLE_LIMITERS_SHOWN = 20;

function shownKey(client: IdentifiedClient): string {
  const { kind, text, isHidden, known } = client;
  if (kind === 'address' || limiterNames(known).length === 0) return policySubjects('allow', client)[0].subject;
  return isHidden ? digest(text) : readKey(text);
}

async function inspect(engine: Engine, client: IdentifiedClient): Promise<Inspection> {
  const usage = (await readAllUsage(engine, client)).flatMap((located) => located.usage);
  const limiters = limiterNames(client.known);
  const showsAll = client.isRuleNamed || limiters.length <= IDLE_LIMITERS_SHOWN;
  const hasUsageOrOverride = ({ countsBy, used, quota, plan }: Usage): boolean =>
    countsBy !== 'limiter' || used > 0 || (quota ?? plan) !== undefined;
  return {
    now: engine.now(),
    key: shownKey(client),
    kind: client.kind,
    bans: entriesFor(engine, 'ban', client).map(listingOf),
    allowlist: entriesFor(engine, 'allow', client).map(listingOf),
    usage: showsAll ? usage : usage.filter(hasUsageOrOverride),
    limiters,
  };
}

/** The admin API, straight on a store. Inputs are checked here, as they may come from a request. */
export function operationsOn(
  engine: Engine,
  ownRules: () => readonly RuleDescription[],
  ownProxies: () => readonly AddressRange[] = () => [],
  ownAllowed: () => readonly AddressRange[] = () => [],
): AdminApi {
  const fleet = new Fleet(engine, ownRules, ownProxies);
  const { lists } = engine;

  /** Checks the input's fields, and brings the rules and the lists up to date. */
  async function rulesFor(input: object, fields: string[]): Promise<KnownRule[]> {
    checkOptions(input, fields);
    const [{ rules }] = await Promise.all([fleet.survey(), engine.listStore.sync()]);
    return rules;
  }

  async function clientOf(input: Target, otherFields: string[] = []): Promise<IdentifiedClient> {
    return identify(engine, input, await rulesFor(input, [...TARGET_FIELDS, ...otherFields]));
  }

  async function add(list: List, input: ListingInput): Promise<Addition> {
    const client = await clientOf(input, [...LISTING_FIELDS, 'force']);
    const isAddressBan = list === 'ban' && client.kind === 'address';
    const { ruleSetIds = [] } = isAddressBan ? await fleet.survey() : {};
    const [published, proxies] = await Promise.all([fleet.allowedRanges(ruleSetIds), fleet.trustedProxies(ruleSetIds)]);
    const ranges = { allowed: [...ownAllowed(), ...published], proxies };
    return undoably(engine, (access) => addToList(access, list, client, input, ranges));
  }

  function lifting(access: ListAccess, rules: readonly KnownRule[]): ListAccess {
    return resetDistinctOnUnban(engine, () => rules.flatMap(({ rule }) => rule.engineRules), access);
  }

  async function lift(list: List, input: LiftInput): Promise<Lifting> {
    const rules = await rulesFor(input, [...TARGET_FIELDS, ...(list === 'ban' ? ['origin'] : [])]);
    const { subject } = input;
    // What reads like a mistyped address may be on the list as a key.
    const isListedKey =
      typeof subject === 'string' &&
      isMistypedAddress(subject.trim()) &&
      entriesNaming(lists, list, [{ kind: 'key', subject }]).length > 0;
    const client = readClient({ ...input, kind: input.kind ?? (isListedKey ? 'key' : undefined) }, rules);
    return undoably(engine, (access) => liftFromList(lifting(access, rules), list, client, input));
  }

  return {
    ...trafficOperations(engine, fleet),
    ...historyOperations(engine, fleet),
    ...importOperations(engine, fleet),
    bans: (query) => listingPage(engine, 'ban', query),
    allowlist: (query) => listingPage(engine, 'allow', query),
    quotas: async (query) => quotaPage(engine, (await fleet.survey()).rules, query),
    plans: async (query) => planPage(engine, (await fleet.survey()).rules, query),
    ban: (input) => add('ban', input),
    unban: (input) => lift('ban', input),
    allow: (input) => add('allow', input),
    disallow: (target) => lift('allow', target),
    inspect: async (target) => inspect(engine, await clientOf(target)),
    reset: async (input) => resetClient(engine, await clientOf(input, ['limit']), input.limit),
    undo: (input) => undo(engine, input),

    async remove(input) {
      const rules = await rulesFor(input, ['id']);
      return undoably(engine, (access) => removeEntry(lifting(access, rules), input.id));
    },

    quota: async (input) =>
      changeQuota(engine, await rulesFor(input, [...TARGET_FIELDS, 'quota', 'limit', 'for']), input),
    quotaForAll: async (input) =>
      changeQuotaForAll(engine, await rulesFor(input, ['rule', 'limit', 'quota', 'for']), input),
    plan: async (input) =>
      changePlan(engine, await rulesFor(input, [...TARGET_FIELDS, 'plan', 'for', 'anchor']), input),
  };
}
