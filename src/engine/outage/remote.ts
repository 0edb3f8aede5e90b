/** What the engine needs to know of a store that is in another process, and so can be slow or down. */
export interface Remote {
  /** Why calls are being decided without the store, for operators; undefined while all is well. */
  readonly outageReason: string | undefined;
  /** Whether trips take so long that a decision has time for only one. */
  readonly isSlow: boolean;
  /** Each is called with the milliseconds that a trip took. */
  readonly latencyObservers: Set<(ms: number) => void>;
  /** Throws if no call may begin, as after `close()`. Gives a promise while the store is starting. */
  whenReady(): Promise<void> | undefined;
  /** The store's time at a reading of `performance.now()`. */
  timeAt(realNow: number): number;
  /** Shards fail one by one. */
  shardOf(key: string): number;
  isDown(shard: number): boolean;
}
