// Puts one client on the blacklist or the allowlist, and takes it off.
import { readRange } from '../common/address.ts';
import { inField, invalidOption } from '../common/errors.ts';
import { digest, readKey } from '../common/keys.ts';
import { readChoice, readFlag } from '../common/values.ts';
import { liftEntries, type ListAccess, ListEditor, readTerm, type Subject } from '../engine/lists/list-editor.ts';
import { type Entry, entryId, longerLasting } from '../engine/lists/lists.ts';
import { limiterOfScope, POLICY_SCOPE } from '../engine/rule.ts';
import type { Addition, Lifting, LiftInput, Listing, ListingInput } from './api.ts';
import { entriesAbout, entriesNaming, entryWithId, listingOf } from './entries.ts';
import type { List } from './listings.ts';
import { aliasesOf, type IdentifiedClient, policySubjects } from './secrecy.ts';
import { withCopies } from './stored-counts.ts';
import { limiterNames, type NamedClient } from './targets.ts';
import { banWarnings, checkNotTooWide, type PolicyRanges, scopeWarnings } from './warnings.ts';

const isOfPolicies = (scope: string): boolean => scope.split('/')[0] === POLICY_SCOPE;

/** The policies' scope, unless a limiter was named. */
function scopesFor({ rules, isRuleNamed }: NamedClient): string[] {
  return isRuleNamed ? [...new Set(rules.map(({ rule }) => rule.byKey.scope))] : [POLICY_SCOPE];
}

function subjectsIn(scope: string, list: List, client: IdentifiedClient): Subject[] {
  const { kind, text, isHidden } = client;
  return scope === POLICY_SCOPE
    ? policySubjects(list, client)
    : [{ kind, subject: isHidden ? digest(text) : readKey(text) }];
}

export function entriesFor(access: ListAccess, list: List, client: NamedClient): Entry[] {
  return entriesAbout(access.lists, list, aliasesOf(list, client), access.now());
}

export async function addToList(
  access: ListAccess,
  list: List,
  client: IdentifiedClient,
  input: ListingInput,
  ranges: PolicyRanges,
): Promise<Addition> {
  const { lists } = access;
  const { replace } = input;
  const forMs = readTerm(input.for);
  if (!readFlag(input, 'force') && client.kind === 'address') checkNotTooWide(list, readRange(client.text));
  await access.listStore.sync();
  const scopes = scopesFor(client);
  const places = scopes.flatMap((scope) => subjectsIn(scope, list, client).map((each) => ({ ...each, list, scope })));
  const stored = (): Entry[] => places.flatMap((place) => lists.entries.get(entryId(place)) ?? []);
  // A key may be listed both in clear and by its digest.
  const respelled = entriesNaming(lists, list, client.kind === 'key' ? aliasesOf(list, client) : []).filter(
    (entry) => scopes.includes(entry.scope) && !stored().includes(entry) && entry.until > access.now(),
  );
  const wasListed = [...stored(), ...respelled].some(({ until }) => until >= access.now() + forMs);
  // A digest binds all that the key in clear does, so a longer entry under it takes that one's place.
  const outlasted = wasListed
    ? []
    : respelled.filter((entry) =>
        places.some(({ scope, subject }) => scope === entry.scope && subject === digest(entry.subject)),
      );
  const reason = input.reason ?? (replace ? undefined : outlasted[0]?.reason);

  for (const scope of scopes) {
    const subjects = places.filter((place) => place.scope === scope);
    await new ListEditor(access, list, scope).add(subjects.map((each) => [each, { for: input.for, reason, replace }]));
  }
  const superseded = replace ? respelled : outlasted;
  if (superseded.length > 0) await liftEntries(access, superseded);

  // Another process may have stored a longer entry meanwhile.
  const isKept = !replace && (wasListed || stored().some(({ since, until }) => until - since > forMs));
  const entry = [...stored(), ...(isKept ? respelled : [])].reduce(longerLasting);
  const bound = scopes.map(limiterOfScope);
  return {
    ...listingOf(entry),
    now: access.now(),
    isKept,
    warnings: [
      ...(list === 'ban' ? banWarnings(client, entry, entriesFor(access, 'allow', client), ranges) : []),
      ...scopeWarnings(client),
    ],
    unboundLimiters: limiterNames(client.known).filter((name) => !bound.includes(name)),
  };
}

/** Without a rule, lifts the client's entries under all policies. With one, leaves alone what only binds others. */
export async function liftFromList(
  access: ListAccess,
  list: List,
  client: NamedClient,
  { origin }: LiftInput,
): Promise<Lifting> {
  if (origin !== undefined) inField('origin', () => readChoice<Listing['origin']>(origin, ['manual', 'automatic']));
  await access.listStore.sync();
  const scopes = client.rules.flatMap(({ rule }) => [rule.byKey.scope, rule.byKey.banScope]);
  const chosen = entriesNaming(access.lists, list, aliasesOf(list, client))
    .filter(({ scope }) => (client.isRuleNamed ? scopes.includes(scope) : isOfPolicies(scope)))
    .filter((entry) => origin === undefined || listingOf(entry).origin === origin);
  const lifted = chosen.some(({ until }) => until > access.now());
  await liftEntries(access, chosen);
  return { lifted, remaining: entriesFor(access, list, client).map(listingOf) };
}

export async function removeEntry(access: ListAccess, id: unknown): Promise<Lifting> {
  await access.listStore.sync();
  const entry = entryWithId(access.lists, id, access.now());
  const { list, scope } = entry;
  const isListing = list === 'ban' || list === 'allow';
  if (isListing && !isOfPolicies(scope) && limiterOfScope(scope) === undefined)
    throw invalidOption('this entry belongs to a feed, which would only bring it back.');
  await liftEntries(access, withCopies(access.lists, entry));
  const remaining = isListing ? entriesAbout(access.lists, list, [entry], access.now()) : [];
  return { lifted: true, remaining: remaining.map(listingOf) };
}
