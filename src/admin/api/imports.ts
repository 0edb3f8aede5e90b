// The operations on whole lists.
import type { ListingOptions, NamedList } from './clients.ts';

export const MAX_IMPORT_BYTES = 32 * 1024 * 1024;

export interface ImportInput extends ListingOptions {
  text: string;
  list?: NamedList;
  rule?: string;
  /** Labels the batch, as with the file's name. */
  name?: string;
  /** Takes a file that covers a large share of the internet, and also bans private networks and trusted proxies. */
  force?: boolean;
  /** Gives entries that are listed already the file's term and reason, even if that is shorter. */
  replace?: boolean;
  /** Reports what would happen, and changes nothing. */
  dryRun?: boolean;
  /** Answers once the file is checked. `imports` then tells the progress and the outcome. */
  background?: boolean;
}

export interface ImportReport {
  /** The batch's id. Absent for a dry run, and if there was nothing to import. */
  batch?: string;
  imported: number;
  addresses: number;
  keys: number;
  /** The first few entries that were taken for keys, as they are listed, and their lines in the file. */
  firstKeys: string[];
  keyLines: number[];
  /** Of the entries that were listed already: how many get the file's term, and how many keep their own. */
  changed: number;
  kept: number;
  skipped: number;
  /** How many of the skipped entries `force` would import. */
  needForce: number;
  /** The place and the cause of the first few, starting with those that need `force`. */
  firstSkipped: string[];
  /** The part of the public internet that the file names, skipped entries too, from 0 to 1. */
  share: number;
  /** Only from a dry run: the import covers so much of the internet that it is refused without `force`. */
  isTooWide: boolean;
}

/** The entries of one import. */
export interface ImportBatch {
  id: string;
  list: NamedList;
  name?: string;
  startedAt: number;
  /** `stopped` is an import or a removal that ended part of the way. */
  status: 'importing' | 'imported' | 'removing' | 'removed' | 'stopped';
  /** How far the import, or the removal, has come. */
  done: number;
  total: number;
  /** Why it waits, or why it stopped. */
  problem?: string;
  /** The store has kept only its entries, so its name, and whether it was complete, are not known. */
  isRecordLost?: boolean;
  /** How many of its entries are on the list now. */
  entries: number;
}

export interface Feed {
  name: string;
  list: NamedList;
  /** The file, or the URL's origin. The rest of a URL may be a secret. */
  source: string;
  everyMs: number;
  /**
   * `loading` until the first attempt has ended. `unused` if no running instance has it, so that it will be removed.
   * `unknown` if the store has lost all but its entries, and no instance has spoken for it since.
   */
  status: 'loading' | 'ok' | 'failing' | 'unused' | 'unknown';
  entries: number;
  /** The lines of the last good copy that were left out. */
  skipped: number;
  /** When the copy was last found to be current, and when that was last tried. */
  refreshedAt?: number;
  triedAt?: number;
  /** Why the last attempt failed. */
  problem?: string;
  /** Running instances give its name to different URLs, files or lists. */
  hasConflict: boolean;
}

export interface ImportApi {
  import(input: ImportInput): Promise<ImportReport>;
  /** The newest first, or the one with this id. */
  imports(query?: { id?: string }): Promise<{ now: number; imports: ImportBatch[] }>;
  /** Takes a batch off its list, and puts back what it had replaced. */
  removeImport(input: { id: string; background?: boolean }): Promise<ImportBatch>;
  /** Has an import, or a removal, stop after its current slice. `imports` then tells how far it came. */
  stopImport(input: { id: string }): Promise<ImportBatch>;
  feeds(): Promise<{ now: number; feeds: Feed[] }>;
}

export const IMPORT_METHODS: Record<keyof ImportApi, 'GET' | 'POST'> = {
  import: 'POST',
  imports: 'GET',
  removeImport: 'POST',
  stopImport: 'POST',
  feeds: 'GET',
};
