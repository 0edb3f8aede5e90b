import { AsyncLocalStorage } from 'node:async_hooks';
import type { Actor } from './event.ts';

/** Long enough for work that goes on in the background, such as an import, to make its next change. */
const LINGER_MS = 10_000;

const storage = new AsyncLocalStorage<Actor>();
let running = 0;
let linger: NodeJS.Timeout | undefined;

/** Puts the changes that `work` makes down to `actor`. */
export async function actingAs<T>(actor: Actor, work: () => Promise<T>): Promise<T> {
  running++;
  try {
    return await storage.run(actor, work);
  } finally {
    running--;
    // While the storage is enabled, it slows every promise in the process.
    clearTimeout(linger);
    linger = setTimeout(() => running === 0 && storage.disable(), LINGER_MS).unref();
  }
}

export function currentActor(): Actor {
  const actor = storage.getStore();
  if (actor) linger?.refresh();
  return actor ?? { via: 'code' };
}
