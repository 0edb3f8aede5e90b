/** A change to one log. Making it twice does no harm, as a log holds each text once. */
export interface LogUpdate {
  readonly log: string;
  readonly add: readonly (readonly [at: number, text: string])[];
  readonly remove: readonly string[];
}

/** What a log keeps. The oldest lines go first. */
export interface LogBounds {
  readonly maxLines: number;
  readonly maxAgeMs: number;
}

/** Keeps bounded logs of timed lines, such as the history. Both methods reject if the store is down. */
export interface LogStore {
  write(updates: readonly LogUpdate[], bounds: LogBounds, now: number): Promise<void>;
  /** The newest `count` lines from `since` on, the newest first. */
  read(log: string, since: number, count: number): Promise<string[]>;
}
