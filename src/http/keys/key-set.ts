import { warn } from '../../common/warning.ts';
import type { JSONWebKeySet, JWTVerifyGetKey } from 'jose';

const REFRESH_MS = 300_000;
/** The least time between two fetches, so that tokens with made-up key ids cannot flood the issuer. */
const COOL_DOWN_MS = 2000;
const FETCH_TIMEOUT_MS = 3000;
const MAX_BYTES = 1024 * 1024;

/** An issuer's published keys. The last good copy is kept for as long as its server gives no other. */
export class KeySet {
  /** By URL, so that a reload keeps the copy. */
  private static readonly known = new Map<string, KeySet>();

  keys: JWTVerifyGetKey | undefined;
  private text = '';
  private fetchedAt = -Infinity;
  private triedAt = -Infinity;
  private fetching: Promise<void> | undefined;
  /** Whether the last fetch failed. */
  isFailing = false;

  private constructor(private readonly url: string) {}

  static at(url: string): KeySet {
    if (!KeySet.known.has(url)) KeySet.known.set(url, new KeySet(url));
    return KeySet.known.get(url)!;
  }

  /** Fetches in the background if the copy is old. */
  keepFresh(): void {
    if (performance.now() - this.fetchedAt > REFRESH_MS) void this.refresh();
  }

  /** Never rejects. */
  async refresh(): Promise<void> {
    if (!this.fetching && performance.now() - this.triedAt < COOL_DOWN_MS) return;
    await (this.fetching ??= this.fetch().finally(() => {
      this.fetching = undefined;
      this.triedAt = performance.now();
    }));
  }

  private async fetch(): Promise<void> {
    try {
      const response = await fetch(this.url, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
      const chunks: Uint8Array[] = [];
      let size = 0;
      for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
        if ((size += chunk.length) > MAX_BYTES) throw new Error('it is larger than 1 MiB');
        chunks.push(chunk);
      }
      if (!response.ok) throw new Error(`the answer was ${response.status}`);
      await this.adopt(Buffer.concat(chunks).toString());
      this.fetchedAt = performance.now();
      this.isFailing = false;
    } catch (error) {
      const { message } = ((error as Error).cause ?? error) as Error;
      const effect = this.keys ? 'The last copy stays in use.' : 'Requests with a token get 503 until it can.';
      const warning = `The key set at ${new URL(this.url).origin} cannot be read: ${message}. ${effect}`;
      if (!this.isFailing) warn('WEIRGATE_JWKS', warning);
      this.isFailing = true;
    }
  }

  private async adopt(text: string): Promise<void> {
    if (text === this.text) return;
    const set = JSON.parse(text) as JSONWebKeySet;
    if (!(set.keys?.length > 0)) throw new Error('it has no keys');
    this.keys = (await import('jose')).createLocalJWKSet(set);
    this.text = text;
  }
}
