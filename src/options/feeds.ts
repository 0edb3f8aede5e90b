import * as s from './schema.ts';
import { invalidOption, WeirgateError } from '../common/errors.ts';
import { isRecord } from '../common/values.ts';
import { DAY_MS, type Duration, durationSchema } from './duration.ts';

/** A block list or an allow list that is kept current. Give either `url` or `file`. */
export interface FeedOptions {
  /** Instances that have a feed of the same name on the same store share it. */
  name: string;
  url?: string;
  file?: string;
  /** How often it is refreshed. Default: `'12h'` for a URL, and `'1m'` for a file. */
  every?: Duration;
  /** Default: `'bans'`. */
  list?: 'bans' | 'allowlist';
  /** How long a download may take. Default: `'30s'`. */
  timeout?: Duration;
  /** The percentage of the internet past which a list is refused. Default: 5 for bans, and 1 for an allowlist. */
  maxPercent?: number;
}

/** A feed's options, read. */
export interface FeedDefinition {
  readonly name: string;
  /** May hold a secret, so it is never shown or stored. */
  readonly url: string | undefined;
  readonly file: string | undefined;
  readonly list: 'ban' | 'allow';
  readonly everyMs: number;
  readonly timeoutMs: number;
  readonly maxPercent: number;
}

const MAX_FEEDS = 32;
const NAME = /^[a-z\d][\w.-]{0,63}$/i;
const EXAMPLE = `{ name: 'drop', url: 'https://example.com/drop.json' }`;

// No message here repeats what was written, as that may be a URL with a secret in it.

function readName(value: unknown): string {
  if (typeof value === 'string' && NAME.test(value)) return value;
  throw invalidOption(`expected a name of up to 64 letters, digits, dots and dashes, such as 'drop'`);
}

function readUrl(value: unknown): string {
  if (typeof value === 'string' && /^https?:\/\//i.test(value) && URL.canParse(value)) return value;
  throw invalidOption('expected a URL that starts with https:// or http://. For a path, use file.');
}

function readPath(value: unknown): string {
  if (typeof value === 'string' && value !== '' && !value.includes('://')) return value;
  throw invalidOption('expected the path of a file. For a URL, use url.');
}

function checkOneSource(_: unknown, { url, file }: s.Written): void {
  if ((url === undefined) === (file === undefined)) throw invalidOption('a feed needs either a url or a file.');
}

const fields = s.objectOf(
  {
    name: s.required('Names the feed in the lists.', s.parsed(readName, { type: 'string', pattern: '^[\\w.-]+$' })),
    url: s.option('Where the list is published.', s.parsed(readUrl)),
    file: s.option('A file that holds the list.', s.parsed(readPath)),
    every: s.option('How often it is refreshed. Default: 12h, or 1m for a file.', durationSchema(1000, 30 * DAY_MS)),
    list: s.option('The list that its entries go on.', s.choice(['bans', 'allowlist']), 'bans'),
    timeout: s.option('How long a download may take.', durationSchema(100, 600_000), '30s'),
    maxPercent: s.option('The most of the internet that it may name. Default: 5, or 1 to allow.', s.integer(1, 100)),
  },
  undefined,
  [[], checkOneSource],
);

/** A list that names more of the internet than this is taken for a mistake, in a feed as in an import. */
export const USUAL_MAX_PERCENT = { bans: 5, allowlist: 1 };

const feed = s.converted(fields, ({ name, url, file, every, list, timeout, maxPercent }): FeedDefinition => ({
  name,
  url,
  file,
  list: list === 'bans' ? 'ban' : 'allow',
  everyMs: every ?? (file === undefined ? DAY_MS / 2 : 60_000),
  timeoutMs: timeout,
  maxPercent: maxPercent ?? USUAL_MAX_PERCENT[list],
}));
const notFeed = s.refusing(() => invalidOption(`expected a feed such as ${EXAMPLE}`));
const notList = s.refusing(() => invalidOption(`expected a list such as [${EXAMPLE}]`));

function checkFeeds(feeds: FeedDefinition[]): FeedDefinition[] {
  if (feeds.length > MAX_FEEDS) throw invalidOption(`a policy may have at most ${MAX_FEEDS} feeds`);
  const repeat = feeds.findIndex(({ name }, index) => feeds.findIndex((other) => other.name === name) < index);
  if (repeat >= 0) throw new WeirgateError('NAME_CONFLICT', 'an earlier feed has the same name', [repeat, 'name']);
  return feeds;
}

const item = s.byShape([feed], (input) => (isRecord(input) ? feed : notFeed));
const feeds = s.converted(s.listOf(item, ''), checkFeeds);

export const feedsSchema = s.byShape([feeds], (input) => (Array.isArray(input) ? feeds : notList));
