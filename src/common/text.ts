import { unescape } from 'node:querystring';

/** V8 copies shorter substrings, and makes longer ones point into their source. */
const SHORTEST_SLICE = 13;

/** A copy that does not keep alive the header or URL from which the text was cut. */
export function detach(text: string): string {
  return text.length < SHORTEST_SLICE ? text : [text[0], text.slice(1)].join('');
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
