import { unescape } from 'node:querystring';

/** V8 copies shorter substrings, and makes longer ones point into their source. */
const SHORTEST_SLICE = 13;

const UTF8 = new TextDecoder();

/** Drops a byte order mark, as servers do. */
export function fromUtf8(bytes: Uint8Array): string {
  return UTF8.decode(bytes);
}

/** A copy that does not keep alive the header or URL from which the text was cut. */
export function detach(text: string): string {
  return text.length < SHORTEST_SLICE ? text : [text[0], text.slice(1)].join('');
}

/** 32 bits that depend on every character. */
export function hashOf(key: string, seed: number): number {
  let hash = seed;
  for (let index = 0; index < key.length; index++) {
    hash = Math.imul(hash ^ key.charCodeAt(index), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  hash = Math.imul(hash, 0x85ebca6b);
  return hash ^ (hash >>> 13);
}

/** Reads escapes, and the raw bytes that Node gives as Latin-1, as UTF-8. A malformed escape stays as it is. */
export function percentDecode(text: string): string {
  if (!/[%\x80-\xff]/.test(text)) return text;
  return unescape(text.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`));
}

export function upTo(text: string, separator: string): string {
  const end = text.indexOf(separator);
  return end < 0 ? text : text.slice(0, end);
}

/** A host without its user, port, case and final dot. */
export function canonicalHost(authority: string): string {
  const host = authority.slice(authority.lastIndexOf('@') + 1).trim();
  const name = host.startsWith('[') ? `${upTo(host, ']')}]` : upTo(host, ':');
  return (name.endsWith('.') ? name.slice(0, -1) : name).toLowerCase();
}
