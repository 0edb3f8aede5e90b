// Puts changes to the lists into an operator's words.
import { kindOfText } from '../../common/address.ts';
import type { Checks } from '../check.ts';
import { type Entry, entryId, type EntryPlace, inForce, type Lists } from '../lists/lists.ts';
import { POLICY_SCOPE, type Rule, writtenName } from '../rule.ts';
import type { EventTerms, EventDetails } from './event.ts';

type Whom = Pick<EventDetails, 'key' | 'kind' | 'rule' | 'limit' | 'isForAll'>;

const TIMED = /#timed$/;

function termsOf({ until, reason, quota, plan, anchor, offences, rule }: Entry): EventTerms {
  const terms = { until, reason, quota, plan, anchor, offences: rule === undefined ? undefined : offences };
  return Object.fromEntries(Object.entries(terms).filter(([, value]) => value !== undefined && value !== Infinity));
}

/** Reads the scopes that `createRule` makes. */
function whomOf({ list, scope, kind, subject: key, rule: bannedBy }: Entry): Whom {
  const [path, ...suffixes] = scope.split('#');
  if (list === 'quota') {
    const [name, limit] = path.split('/').map(decodeURIComponent);
    const rule = writtenName(name);
    return suffixes.includes('all') ? { rule, limit, isForAll: true } : { key, kind: kindOfText(key), rule, limit };
  }
  const named = path.startsWith(POLICY_SCOPE) ? undefined : /^\w+:(.*)/.exec(path)?.[1];
  const rule = bannedBy ?? (named && decodeURIComponent(named));
  return { key, kind: list === 'plan' ? kindOfText(key) : kind, rule: rule && writtenName(rule) };
}

/** One for the whole rule, unless only some of its limits were reset, or they have different keys. */
export function describeResets({ name, limits }: Rule, checks: Checks): EventDetails[] {
  const isWhole = checks.length === limits.length && checks.every(({ key }) => key === checks[0].key);
  return (isWhole ? checks.slice(0, 1) : checks).map(({ key, limit }) => {
    return {
      type: 'reset',
      key,
      kind: kindOfText(key),
      rule: writtenName(name),
      limit: isWhole ? undefined : limit.name,
    };
  });
}

export function describePut(entry: Entry, replaced: Entry | undefined): EventDetails {
  const type = entry.list as Exclude<Entry['list'], 'pause'>;
  return { type, ...whomOf(entry), ...termsOf(entry), replaced: replaced && termsOf(replaced) };
}

function describeRemoval(entry: Entry): EventDetails {
  const removal = { ...whomOf(entry), replaced: termsOf(entry) };
  if (entry.list === 'quota' || entry.list === 'plan') return { type: entry.list, [entry.list]: null, ...removal };
  return { type: entry.list === 'ban' ? 'unban' : 'disallow', ...removal };
}

export function inForceAt(lists: Lists, place: EntryPlace, now: number): Entry | undefined {
  return inForce(lists.entries.get(entryId(place)), now);
}

/** A quota or a plan that expires is listed apart from the lasting one, and either may take the other's place. */
function lastingPlaceOf(place: EntryPlace): EntryPlace {
  return { ...place, scope: place.scope.replace(TIMED, '') };
}

/** Call it before the edit is made. What changes nothing is left out. */
export function describeEdit(lists: Lists, put: Entry[], remove: EntryPlace[], now: number): EventDetails[] {
  // An automatic ban is lifted by storing it as ended.
  const added = put.filter(({ until }) => until > now);
  const lifted = [...remove, ...put.filter(({ until }) => until <= now)];
  const removed = new Set(lifted.flatMap((place) => inForceAt(lists, place, now) ?? []));
  const additions = added.map((entry) => {
    const lasting = lastingPlaceOf(entry);
    const displaced = [...removed].find((other) => entryId(lastingPlaceOf(other)) === entryId(lasting));
    if (displaced) removed.delete(displaced);
    return describePut(entry, displaced ?? inForceAt(lists, entry, now) ?? inForceAt(lists, lasting, now));
  });
  return [...[...removed].map(describeRemoval), ...additions];
}
