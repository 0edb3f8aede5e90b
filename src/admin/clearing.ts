// Clearing a quota or a plan also reaches those whose rule or limit has been renamed or removed.
import { invalidOption, WeirgateError } from '../common/errors.ts';
import { spellingsOf } from '../common/keys.ts';
import { liftEntries, type ListAccess } from '../engine/lists/list-editor.ts';
import type { Entry, Lists } from '../engine/lists/lists.ts';
import { EVERY_KEY } from '../engine/lists/overrides.ts';
import type { Target } from './api.ts';
import type { KnownRule } from './fleet.ts';
import type { StoredCounts } from './stored-counts.ts';
import { locate, readClient } from './targets.ts';

/** The rule and limit that a quota or a plan is stored for. */
interface Place {
  rule?: string;
  limit?: string;
  isForAll?: true;
}

export function checkNoTerms(input: { for?: unknown; anchor?: unknown }): void {
  for (const field of ['for', 'anchor'] as const)
    if (input[field] !== undefined) throw invalidOption('this has no meaning when clearing. Leave it out.', field);
}

/** The keys under which a client's quotas and plans may have been stored, whatever the rule was. */
export function storedKeysOf({ subject, kind }: Target, known: readonly KnownRule[]): string[] {
  const client = readClient({ subject, kind }, known);
  return [client.text, ...locate(client).map(({ key }) => key)].flatMap(spellingsOf);
}

/** The entries of `keys`, or those for all, that no known rule reads. `rule` and `limit` narrow them if given. */
export function unreadEntries(
  lists: Lists,
  { list, unread, rowOf }: StoredCounts<Place>,
  keys: readonly string[] | 'all',
  { rule, limit }: Place,
): Entry[] {
  const subjects = keys === 'all' ? [EVERY_KEY] : [...new Set(keys)];
  const isChosen = (row: Place): boolean =>
    (row.isForAll ?? false) === (keys === 'all') &&
    (rule ?? row.rule) === row.rule &&
    (limit ?? row.limit) === row.limit;
  return unread
    .flatMap((scope) => subjects.flatMap((subject) => lists.scoped(list, scope)?.named(subject) ?? []))
    .filter((entry) => isChosen(rowOf(entry)));
}

/**
 * Removes `unread`, and runs `change` for the known rules. If there were such entries, it is no mistake that `change`
 * finds no such rule or limit, and the result is then undefined.
 */
export async function afterRemoving<T>(
  access: ListAccess,
  unread: Entry[],
  change: () => Promise<T>,
): Promise<T | undefined> {
  if (unread.length === 0) return change();
  await liftEntries(access, unread);
  return change().catch((error: unknown) => {
    if (error instanceof WeirgateError && error.code.startsWith('INVALID_')) return undefined;
    throw error;
  });
}
