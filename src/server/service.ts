import { readPolicy } from '../options/policy.ts';
import { type LISTENERS, ruleChecksFor } from './config/consistency.ts';
import type { Config } from './config/load.ts';
import type { ReloadOutcome } from './monitor.ts';

export const DEFAULT_DRAIN_MS = 25_000;

export type ListenerName = (typeof LISTENERS)[number];

/** One server, or the workers that stand for one. */
export interface Service {
  readonly urls: Partial<Record<ListenerName, string>>;
  readonly adminToken: string;
  /**
   * Applies the policy of `next` from the next request on, with all usage kept, or throws and changes nothing.
   * Returns the other sections that differ: those need a restart. `text` is `next` as it was read.
   */
  reload(next: Config, text: string): string[];
  noteReload(outcome: ReloadOutcome): void;
  /** Lets the requests under way finish, then closes the store. */
  close(): Promise<void>;
}

/** Throws if a server that began with `running` cannot take `next`. Gives the sections that differ. */
export function checkReload(running: Config, next: Config): string[] {
  if (!next.policy && (running.gateway ?? running.check)) throw new Error('There are no rules to apply.');
  // It is the running listener that counts, whatever the new file says of it.
  const ruleChecks = ruleChecksFor(running.check?.forwardAuth);
  if (next.policy) readPolicy(next.policy, { ruleChecks });
  const parts = Object.keys({ ...running, ...next }) as (keyof Config)[];
  return parts.filter((part) => part !== 'policy' && JSON.stringify(running[part]) !== JSON.stringify(next[part]));
}
