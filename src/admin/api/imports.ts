// The operations on whole lists.
import type { ListingOptions, NamedList } from './clients.ts';

export const MAX_IMPORT_BYTES = 32 * 1024 * 1024;

export interface ImportInput extends ListingOptions {
  text: string;
  list?: NamedList;
  rule?: string;
  /** Also bans private and loopback networks and trusted proxies. */
  force?: boolean;
}

export interface ImportReport {
  imported: number;
  addresses: number;
  keys: number;
  /** The first few entries that were taken for keys, as they are listed. */
  firstKeys: string[];
  skipped: number;
  /** How many of the skipped entries `force` would import. */
  needForce: number;
  /** The place and the cause of the first few, starting with those that need `force`. */
  firstSkipped: string[];
}

export interface ImportApi {
  import(input: ImportInput): Promise<ImportReport>;
}

export const IMPORT_METHODS: Record<keyof ImportApi, 'GET' | 'POST'> = { import: 'POST' };
