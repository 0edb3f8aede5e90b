import type { Activity } from './activity.ts';

/** What the engine needs to know of a store that is in another process, and so can be slow or down. */
export interface Remote {
  /** Why calls are being decided without the store, for operators; undefined while all is well. */
  readonly outageReason: string | undefined;
  /** How many processes were last known to decide on the store. */
  readonly fleetSize: number;
  /** The time against which deadlines count. It leaves out stretches in which the event loop was blocked. */
  readonly elapsedMs: number;
  readonly activity: Activity;
  /** Each is called with the milliseconds that a trip took. */
  readonly latencyObservers: Set<(ms: number) => void>;
  /** Throws if no call may begin, as after `close()`. Gives a promise while the store is starting. */
  whenReady(): Promise<void> | undefined;
  /** Gives the trip's value, or undefined if it fails or once a call that began at `startedAt` has used `share` of its time. */
  inTime<T>(trip: Promise<T>, startedAt: number, share?: number): Promise<T | undefined>;
  /** The store's time at a reading of `performance.now()`. */
  timeAt(realNow: number): number;
  /** Shards fail one by one. */
  shardOf(key: string): number;
  isDown(shard: number): boolean;
}
