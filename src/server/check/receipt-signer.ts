import { createHmac, createSecretKey, type KeyObject, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Engine } from '../../engine/engine.ts';
import { HttpError } from '../http-messages.ts';

const SIGNED = /^([\w-]{12})\.([\w-]+)\.([\w-]{22})$/;

/** While the secret is in use it is written again this often, in case the store has lost it. */
const REFRESH_MS = 500;
const MAX_KNOWN_SECRETS = 10_000;

/** 132 bits of an HMAC. */
function signature(secret: string | KeyObject, text: string): string {
  return createHmac('sha256', secret).update(text).digest('base64url').slice(0, 22);
}

function pageOf(id: string): string {
  return `receipt-secret:${id}`;
}

/**
 * Signs values so that any server on the same store can tell that they are unaltered. Each process signs with a secret
 * of its own and leaves it in the store, where the others look it up once.
 */
export class ReceiptSigner {
  private readonly id = randomBytes(9).toString('base64url');
  private readonly secret = randomBytes(24).toString('base64url');
  private readonly key = createSecretKey(Buffer.from(this.secret));
  private readonly known = new Map<string, string>();
  private keptForMs = 0;
  private refreshAt = 0;
  private mayBeLost = false;

  constructor(private readonly engine: Engine) {}

  /** Makes sure that what is signed now can be verified for `lifetimeMs`. Returns a promise only if it has to write. */
  shareSecret(lifetimeMs: number): Promise<void> | undefined {
    const now = performance.now();
    // A store that has been down may come back empty.
    this.mayBeLost ||= this.engine.outageReason !== undefined;
    const isDue = now >= this.refreshAt || (this.mayBeLost && this.engine.outageReason === undefined);
    if (!isDue && lifetimeMs <= this.keptForMs) return undefined;
    this.refreshAt = now + REFRESH_MS;
    this.mayBeLost = false;
    this.keptForMs = Math.max(this.keptForMs, lifetimeMs);
    return this.engine.pages
      .write([{ page: pageOf(this.id), ttlMs: this.keptForMs + 2 * REFRESH_MS, set: { secret: this.secret } }])
      .catch(() => {
        this.mayBeLost = true;
      });
  }

  sign(value: unknown): string {
    const text = Buffer.from(JSON.stringify(value)).toString('base64url');
    return `${this.id}.${text}.${signature(this.key, text)}`;
  }

  /** Whether it says that it was signed here. */
  isOwn(signed: unknown): boolean {
    return typeof signed === 'string' && signed.startsWith(`${this.id}.`);
  }

  /** Rejects if the signature is not sound, or if the store is needed to tell and is down. */
  async verify(signed: unknown): Promise<{ value: unknown; issuer: string; isOwn: boolean }> {
    const [, issuer, text, given] = (typeof signed === 'string' && SIGNED.exec(signed)) || [];
    const isOwn = issuer === this.id;
    const secret = isOwn ? this.secret : issuer && (await this.secretOf(issuer));
    if (!secret || !timingSafeEqual(Buffer.from(signature(secret, text)), Buffer.from(given))) {
      const detail = 'receipt: expected a receipt from /v1/take, unaltered and from a server on this store.';
      throw new HttpError(400, detail, { code: 'INVALID_RECEIPT' });
    }
    return { value: JSON.parse(Buffer.from(text, 'base64url').toString()), issuer, isOwn };
  }

  private async secretOf(issuer: string): Promise<string | undefined> {
    const secret = this.known.get(issuer) ?? (await this.engine.pages.read([pageOf(issuer)]))[0].get('secret');
    if (this.known.size === MAX_KNOWN_SECRETS) this.known.clear();
    if (secret) this.known.set(issuer, secret);
    return secret;
  }
}
