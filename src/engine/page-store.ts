/** A change to one page. The page expires `ttlMs` after its last change. */
export interface PageUpdate {
  readonly page: string;
  readonly ttlMs: number;
  /** Whole numbers to add to fields. */
  readonly add?: Readonly<Record<string, number>>;
  readonly set?: Readonly<Record<string, string>>;
  readonly remove?: readonly string[];
}

/** Keeps expiring pages of named fields, such as statistics. Both methods reject if the store is down. */
export interface PageStore {
  write(updates: readonly PageUpdate[]): Promise<void>;
  /** A page that does not exist is empty. */
  read(pages: readonly string[]): Promise<Map<string, string>[]>;
}
