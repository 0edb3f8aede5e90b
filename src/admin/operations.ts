import type { AddressRange } from '../common/address.ts';
import { inField, invalidOption } from '../common/errors.ts';
import { digest } from '../common/keys.ts';
import { checkOptions, MAX_COUNT, readInteger } from '../common/values.ts';
import type { Engine } from '../engine/engine.ts';
import { LISTING_FIELDS, type Subject, toListing } from '../engine/lists/list-editor.ts';
import { entryId } from '../engine/lists/lists.ts';
import { POLICY_SCOPE } from '../engine/rule.ts';
import type { RuleDescription } from '../policy/description.ts';
import { type AdminApi, type Lifting, type Listing, type ListingOptions, type Target } from './api.ts';
import { Fleet } from './fleet.ts';
import { importOperations } from './import.ts';
import { editorOf, entriesHolding, type List, listingPage, planPage, quotaPage } from './listings.ts';
import { changePlan } from './plans.ts';
import { changeQuotaForAll } from './quota-for-all.ts';
import { trafficOperations } from './statistics.ts';
import { locate, type NamedClient, readClient, subjectReader, TARGET_FIELDS } from './targets.ts';
import { changeQuota, isInUse, type LocatedUsage, readUsage, resetClient } from './usage.ts';

/** A key that only rules with public keys are counting is stored in clear already, and so may be listed in clear. */
function subjectsOf(list: List, { text, kind, rules }: NamedClient, found: LocatedUsage[]): Subject[] {
  const counting = kind === 'key' ? found.filter(isInUse).map(({ known }) => known) : [];
  return subjectReader(list, counting.length > 0 ? counting : rules)(text, kind);
}

/** Every name under which the client may be on a list. */
function aliasesOf(list: List, client: NamedClient): Subject[] {
  const { text, kind, rules } = client;
  const stored = kind === 'key' ? locate(client).map(({ key }) => ({ kind, subject: key })) : [];
  return [{ kind, subject: text }, ...subjectReader(list, rules)(text, kind), ...stored];
}

function checkNoTerms(input: { for?: unknown; anchor?: unknown }): void {
  for (const field of ['for', 'anchor'] as const)
    if (input[field] !== undefined) throw invalidOption('this has no meaning when clearing. Leave it out.', field);
}

/** Null clears a quota. */
function readQuota(input: { quota: unknown; for?: unknown }): number | null {
  if (input.quota !== null) return inField('quota', () => readInteger(input.quota, 0, MAX_COUNT, 'INVALID_QUOTA'));
  checkNoTerms(input);
  return null;
}

/** The admin API, straight on a store. Inputs are checked here, as they may come from a request. */
export function operationsOn(
  engine: Engine,
  ownRules: () => readonly RuleDescription[],
  ownProxies: () => readonly AddressRange[] = () => [],
): AdminApi {
  const fleet = new Fleet(engine, ownRules, ownProxies);
  const holding = (list: List, subjects: Subject[]): Listing[] => entriesHolding(engine, list, subjects).map(toListing);

  async function clientOf(input: Target, otherFields: string[] = []): Promise<NamedClient> {
    checkOptions(input, [...TARGET_FIELDS, ...otherFields]);
    return readClient(input, (await fleet.survey()).rules);
  }

  async function add(list: List, input: Target & ListingOptions): Promise<Listing> {
    const client = await clientOf(input, LISTING_FIELDS);
    const subjects = subjectsOf(list, client, client.kind === 'key' ? await readUsage(engine, client) : []);
    await editorOf(engine, list).add(subjects.map((subject) => [subject, { for: input.for, reason: input.reason }]));
    return toListing(engine.lists.entries.get(entryId({ ...subjects[0], list, scope: POLICY_SCOPE }))!);
  }

  async function lift(list: List, target: Target): Promise<Lifting> {
    const client = await clientOf(target);
    const aliases = aliasesOf(list, client);
    // By its digest, a key that reads like an address cannot be taken for that address.
    const lifted = await editorOf(engine, list).remove(client.mayBeKey ? client.text : digest(client.text), aliases);
    return { lifted, remaining: holding(list, aliases) };
  }

  return {
    ...trafficOperations(engine, fleet),
    ...importOperations(engine, fleet),
    bans: (query) => listingPage(engine, 'ban', query),
    allowlist: (query) => listingPage(engine, 'allow', query),
    quotas: async (query) => quotaPage(engine, (await fleet.survey()).rules, query),
    plans: async (query) => planPage(engine, (await fleet.survey()).rules, query),
    ban: (input) => add('ban', input),
    unban: (target) => lift('ban', target),
    allow: (input) => add('allow', input),
    disallow: (target) => lift('allow', target),

    async inspect(target) {
      const client = await clientOf(target);
      const found = await readUsage(engine, client);
      const asKey: Subject[] = client.mayBeKey ? [{ kind: 'key', subject: client.text }] : [];
      return {
        now: engine.now(),
        key: subjectsOf('allow', client, found)[0].subject,
        kind: client.kind,
        bans: holding('ban', [...aliasesOf('ban', client), ...asKey]),
        allowlist: holding('allow', [...aliasesOf('allow', client), ...asKey]),
        usage: found.flatMap(({ usage }) => usage),
      };
    },

    reset: async (input) => ({ reset: await resetClient(engine, await clientOf(input, ['limit']), input.limit) }),

    async quota(input) {
      const client = await clientOf(input, ['quota', 'limit', 'for']);
      return { usage: await changeQuota(engine, client, readQuota(input), input.limit, { for: input.for }) };
    },

    async quotaForAll(input) {
      checkOptions(input, ['rule', 'limit', 'quota', 'for']);
      const { rules } = await fleet.survey();
      return { quotas: await changeQuotaForAll(engine, rules, { ...input, quota: readQuota(input) }) };
    },

    async plan(input) {
      checkOptions(input, [...TARGET_FIELDS, 'plan', 'for', 'anchor']);
      if (input.plan === null) checkNoTerms(input);
      const { rules } = await fleet.survey();
      return changePlan(engine, readClient(input, rules), rules, input.plan, { for: input.for, anchor: input.anchor });
    },
  };
}
