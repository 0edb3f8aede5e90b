// Gets a feed's bytes. No message here holds more of a URL than its origin, or any text that the source sent.
import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { get as getHttp, type IncomingMessage, STATUS_CODES } from 'node:http';
import { get as getHttps } from 'node:https';
import type { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { brotliDecompress, unzip } from 'node:zlib';
import { canDecode, isEncoded } from '../common/content-coding.ts';
import { formatDuration } from '../options/duration.ts';
import type { FeedDefinition } from '../options/feeds.ts';
import type { Validators } from './page.ts';

const MAX_BYTES = 32 * 1024 * 1024;
const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
const GZIP_START = Buffer.from([0x1f, 0x8b]);

/** Why a feed could not be refreshed, in words that are safe to show and to store. */
export class FeedError extends Error {
  override readonly name = 'FeedError';
}

export interface Download extends Validators {
  readonly bytes: Buffer;
}

const tooLarge = (): FeedError => new FeedError(`the list is larger than ${MAX_BYTES >> 20} MB`);

async function readAll(stream: Readable): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > MAX_BYTES) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Undoes the answer's coding, and then that of a `.gz` file. Data that is cut short is an error. */
async function decompress(bytes: Buffer, coding?: string): Promise<Buffer> {
  if (isEncoded(coding) && !canDecode(coding)) throw new FeedError('the answer is in an unknown content coding');
  const options = { maxOutputLength: MAX_BYTES };
  try {
    const decode = /^br$/i.test(coding ?? '') ? promisify(brotliDecompress) : promisify(unzip);
    const decoded = isEncoded(coding) ? await decode(bytes, options) : bytes;
    return decoded.subarray(0, 2).equals(GZIP_START) ? await promisify(unzip)(decoded, options) : decoded;
  } catch (error) {
    throw error instanceof RangeError ? tooLarge() : new FeedError('the compressed list is damaged');
  }
}

async function readFile(path: string, known: Validators, signal: AbortSignal): Promise<Download | undefined> {
  const stats = await stat(path);
  if (!stats.isFile()) throw new FeedError('the path is not a file');
  const etag = `${stats.ino}-${stats.size}-${stats.mtimeMs}`;
  if (etag === known.etag) return undefined;
  return { bytes: await decompress(await readAll(createReadStream(path, { signal }))), etag };
}

async function request(url: URL, { etag, lastModified }: Validators, signal: AbortSignal): Promise<IncomingMessage> {
  const headers = {
    'user-agent': 'weirgate',
    'accept-encoding': 'gzip, br',
    ...(etag && { 'if-none-match': etag }),
    ...(lastModified && { 'if-modified-since': lastModified }),
  };
  const sent = (url.protocol === 'https:' ? getHttps : getHttp)(url, { headers, signal, agent: false });
  // An error that comes after the answer has begun shows in its body.
  sent.on('socket', (socket) => socket.unref()).on('error', () => {});
  return ((await once(sent, 'response')) as [IncomingMessage])[0];
}

/** A URL's user name and password go only to its own origin. */
function redirectTarget(from: URL, location: string): URL {
  const target = new URL(location, from);
  if (target.protocol !== 'https:' && target.protocol !== from.protocol)
    throw new FeedError('the server redirects to an address that is not HTTPS');
  if (target.origin === from.origin && target.username === '')
    Object.assign(target, { username: from.username, password: from.password });
  return target;
}

async function readUrl(first: URL, known: Validators, signal: AbortSignal): Promise<Download | undefined> {
  for (let [url, redirects] = [first, 0]; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await request(url, known, signal);
    const { statusCode: status = 0, headers } = response;
    try {
      if (status === 304 && (known.etag ?? known.lastModified)) return undefined;
      if (REDIRECTS.includes(status) && headers.location) {
        url = redirectTarget(url, headers.location);
        continue;
      }
      if (status !== 200) throw new FeedError(`the server answered ${status} ${STATUS_CODES[status] ?? ''}`.trim());
      if (Number(headers['content-length']) > MAX_BYTES) throw tooLarge();
      const bytes = await decompress(await readAll(response), headers['content-encoding']);
      return { bytes, etag: headers.etag, lastModified: headers['last-modified'] };
    } finally {
      response.destroy();
    }
  }
  throw new FeedError(`the server redirects more than ${MAX_REDIRECTS} times`);
}

/** Undefined if the list is still the one that `known` names. Rejects with a `FeedError`. */
export async function download(
  { url, file, timeoutMs }: FeedDefinition,
  known: Validators,
  stop: AbortSignal,
): Promise<Download | undefined> {
  const ending = new AbortController();
  const end = (): void => ending.abort();
  const timer = setTimeout(end, timeoutMs).unref();
  stop.addEventListener('abort', end);
  try {
    stop.throwIfAborted();
    return await (url === undefined
      ? readFile(file!, known, ending.signal)
      : readUrl(new URL(url), known, ending.signal));
  } catch (error) {
    if (error instanceof FeedError) throw error;
    if (ending.signal.aborted) throw new FeedError(`the list did not arrive within ${formatDuration(timeoutMs)}`);
    const { code, name } = error as NodeJS.ErrnoException;
    throw new FeedError(`${url === undefined ? 'the file cannot be read' : 'the download failed'} (${code ?? name})`);
  } finally {
    clearTimeout(timer);
    stop.removeEventListener('abort', end);
  }
}
