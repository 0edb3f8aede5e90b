/** Turns a logged value into what was sent: a character for each byte, which is how Node presents a request. */
export type Decode = (logged: string) => string;

const CONTROLS: Partial<Record<string, string>> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

const fromHex = (digits: string): string => String.fromCharCode(parseInt(digits, 16));

export const asBytes: Decode = (text) => (/^[ -~]*$/.test(text) ? text : Buffer.from(text).toString('latin1'));

/** The escapes of nginx, of its `escape=json` and of Apache, which do not contradict each other. */
export const fromBackslashes: Decode = (logged) => {
  const text = asBytes(logged);
  if (!text.includes('\\')) return text;
  return text.replace(/\\(?:(?:x|u00)([\da-f]{2})|(.))/gi, (_, byte: string | undefined, letter: string) =>
    byte ? fromHex(byte) : (CONTROLS[letter] ?? letter),
  );
};

/** For logs that write a byte as `sign` and two hexadecimal digits. */
export function fromHexAfter(sign: '#' | '%'): Decode {
  const escape = new RegExp(`${sign}([\\da-f]{2})`, 'gi');
  return (logged) => asBytes(logged).replace(escape, (_, byte: string) => fromHex(byte));
}
