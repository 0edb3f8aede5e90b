import { hash } from 'node:crypto';
import { show, WeirgateError } from './errors.ts';

const MAX_KEY_LENGTH = 128;
const DIGEST_PREFIX = 'sha256:';

/** 132 bits of the text's SHA-256. JSON quoting keeps texts apart that UTF-8 would encode alike. */
export function digest(text: string): string {
  return DIGEST_PREFIX + hash('sha256', JSON.stringify(text), 'base64url').slice(0, 22);
}

/** 52 bits of the text's SHA-256, as a number above 0. */
export function valueId(text: string): number {
  return Number.parseInt(hash('sha256', JSON.stringify(text)).slice(0, 13), 16) + 1;
}

export function isDigest(key: string): boolean {
  return key.startsWith(DIGEST_PREFIX);
}

/** The key as it is stored: itself, or its digest if it is long. */
export function readKey(key: unknown): string {
  if (typeof key === 'string' && key.length > 0) return key.length <= MAX_KEY_LENGTH ? key : digest(key);
  throw invalidKey(key);
}

function invalidKey(key: unknown): WeirgateError {
  const fix =
    typeof key === 'number' || typeof key === 'bigint' ? `Pass it as text: '${key}'.` : `Pass text such as 'user:42'.`;
  return new WeirgateError('INVALID_KEY', `a key must be a non-empty string; got ${show(key)}. ${fix}`);
}
