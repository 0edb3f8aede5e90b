// What an operator's change replaced is kept in the store's pages, so that any server can put it back.
import { randomUUID } from 'node:crypto';
import { inField, WeirgateError } from '../common/errors.ts';
import { checkOptions, readText } from '../common/values.ts';
import type { Engine } from '../engine/engine.ts';
import type { ListAccess } from '../engine/lists/list-editor.ts';
import { type Entry, entryId, type EntryPlace } from '../engine/lists/lists.ts';
import type { Undoable } from './api.ts';

const KEPT_MS = 3_600_000;
const MAX_TOKEN_LENGTH = 100;

interface Change {
  readonly place: EntryPlace;
  readonly before: Entry | undefined;
  readonly after: Entry | undefined;
}

const undoPage = (token: string): string => `undo:${token}`;

/** JSON writes Infinity as null. */
function readChanges(json: string): Change[] {
  return JSON.parse(json, (_, value: unknown) => value ?? Infinity) as Change[];
}

/** Runs `work`, which changes the lists through the access that it is given, and adds what it takes to undo that. */
export async function undoably<T extends object>(
  engine: Engine,
  work: (access: ListAccess) => Promise<T>,
): Promise<T & Undoable> {
  const { lists, listStore } = engine;
  const changes = new Map<string, Change>();

  function note({ list, scope, kind, subject }: EntryPlace, after?: Entry): void {
    const place = { list, scope, kind, subject };
    const id = entryId(place);
    changes.set(id, { place, before: changes.has(id) ? changes.get(id)!.before : lists.entries.get(id), after });
  }

  function edit(put: Entry[], remove: EntryPlace[], replaced?: 'shorter'): Promise<void> {
    for (const place of remove) note(place);
    for (const entry of put) note(entry, entry);
    return listStore.edit(put, remove, replaced);
  }

  const result = await work({ lists, now: () => engine.now(), listStore: { sync: () => listStore.sync(), edit } });
  if (changes.size === 0) return result;
  const token = randomUUID();
  const set = { changes: JSON.stringify([...changes.values()]) };
  try {
    await engine.pages.write([{ page: undoPage(token), ttlMs: KEPT_MS, set }]);
    return { ...result, undo: token };
  } catch {
    // The change itself has been made, and must not be reported as a failure.
    return result;
  }
}

export async function undo(engine: Engine, input: Required<Undoable>): Promise<{ undone: true }> {
  checkOptions(input, ['undo']);
  const page = undoPage(inField('undo', () => readText(input.undo, MAX_TOKEN_LENGTH)));
  const [[stored]] = await Promise.all([engine.pages.read([page]), engine.listStore.sync()]);
  if (!stored.has('changes'))
    throw new WeirgateError('ENTRY_CHANGED', 'this change has been undone already, or is more than an hour old.');

  const changes = readChanges(stored.get('changes')!);
  const now = engine.now();
  const stateOf = (entry?: Entry): string =>
    entry && entry.until > now ? [entry.since, entry.until, entry.reason, entry.quota, entry.plan].join() : '';
  if (changes.some(({ place, after }) => stateOf(engine.lists.entries.get(entryId(place))) !== stateOf(after)))
    throw new WeirgateError('ENTRY_CHANGED', 'the entry has been changed again since, so nothing was undone.');

  await engine.listStore.edit(
    // After a failover the entry with the later start stands, so what is put back starts anew.
    changes.flatMap(({ before, after }) =>
      before ? { ...before, since: Math.max(now, (after?.since ?? 0) + 1) } : [],
    ),
    changes.filter(({ before }) => !before).map(({ place }) => place),
  );
  await engine.pages.write([{ page, ttlMs: KEPT_MS, remove: ['changes'] }]).catch(() => {});
  return { undone: true };
}
