/** V8 copies shorter substrings, and makes longer ones point into their source. */
const SHORTEST_SLICE = 13;

/** A copy that does not keep alive the header or URL from which the text was cut. */
export function detach(text: string): string {
  return text.length < SHORTEST_SLICE ? text : ` ${text}`.slice(1);
}

const ENCODED_RUN = /(?:%[\da-f]{2}|[\x80-\xff])+/gi;

/** Reads escapes, and the raw bytes that Node gives as Latin-1, as UTF-8. A malformed escape stays as it is. */
export function percentDecode(text: string): string {
  return text.replace(ENCODED_RUN, (run) => {
    const bytes = run.replace(/%(..)/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
    return Buffer.from(bytes, 'latin1').toString();
  });
}

export function upTo(text: string, mark: string): string {
  const end = text.indexOf(mark);
  return end < 0 ? text : text.slice(0, end);
}
