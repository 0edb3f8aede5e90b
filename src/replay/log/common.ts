import { asBytes, isAddress, type LineReader, NO_HEADERS, pickHeaders, splitRequest, toEntry } from './entry.ts';
import { readTime } from './time.ts';

const QUOTED = String.raw`"([^"\\]*(?:\\.[^"\\]*)*)"`;

/** The client chooses the user name, but servers escape its quotes: only the real time is followed by a bare one. */
const HEAD = new RegExp(String.raw`^(\S+)\s(.*?)\[([^[\]]{1,50})\]\s+${QUOTED}(?:\s+(\d{3})(?!\S))?`, 's');
const TAIL = new RegExp(String.raw`\s+\S+\s+${QUOTED}(?:\s+${QUOTED}(?:\s+${QUOTED})?)?`, 'y');

/** The combined format has the first two. The `main` format of nginx's stock configuration adds the third. */
const TAIL_HEADERS = ['referer', 'user-agent', 'x-forwarded-for'];

const ESCAPES: Record<string, string> = { b: '\b', n: '\n', r: '\r', t: '\t', v: '\v' };

function unescape(field: string): string {
  const text = asBytes(field);
  if (!text.includes('\\')) return text;
  return text.replace(/\\(?:x([\da-f]{2})|(.))/gi, (_, byte: string | undefined, letter: string) =>
    byte ? String.fromCharCode(parseInt(byte, 16)) : (ESCAPES[letter] ?? letter),
  );
}

/** Apache's `vhost_combined` puts the host before the client. */
function clientAfterHost(rest: string): string | undefined {
  if (rest.startsWith('- ')) return undefined;
  const [word] = rest.trimStart().split(/\s/, 1);
  return isAddress(word) ? word : undefined;
}

/** The common and combined formats of nginx and Apache. What follows the request may be missing or cut off. */
export function commonReader(wanted: readonly string[]): LineReader {
  return (line) => {
    const head = HEAD.exec(line);
    if (!head) return 'not a common, combined or JSON log line';
    const first = head[1];
    // In a list of forwarded addresses the first is the client's own claim.
    if (first.endsWith(',')) return 'several client addresses';
    const second = clientAfterHost(head[2]);
    const [method, target] = splitRequest(unescape(head[4]));
    let headers = NO_HEADERS;
    if (wanted.length > 0) {
      TAIL.lastIndex = head[0].length;
      const tail = TAIL.exec(line)?.slice(1);
      headers = pickHeaders(wanted, (name) => {
        const value = name === 'host' ? second && first : tail?.[TAIL_HEADERS.indexOf(name)];
        return value && unescape(value);
      });
    }
    const status = Number(head[5]);
    return toEntry({ time: readTime(head[3]), client: second ?? first, method, target, status, headers });
  };
}
