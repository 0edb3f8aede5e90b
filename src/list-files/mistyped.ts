// Text that is no address is taken for a key, so a slip in an address would ban nobody and look as if it had.
import { looksLikeRange, parseRange } from '../common/address.ts';
import { WeirgateError } from '../common/errors.ts';
import { printable, UNPRINTABLE } from '../common/printable.ts';
import { DEFAULT_IPV6_PREFIX } from '../options/policy.ts';
import { clientNamed, LONGEST_PEER } from '../policy/client.ts';

/** Three or more short groups of digits, or of the letters that pass for them, and any mask or range after them. */
const NEARLY_IPV4 = /^(?=.*\d.*\d)[\dOoIl*x]{1,4}([.,]+ ?[\dOoIl*x]{1,4}){2,}([/\\-][\d./-]*)?$/;
/** Four groups, of which one has a stray character. */
const GARBLED_IPV4 = /^(?=(\d{1,3}\.){2}|.*(\.\d{1,3}){2}$)\w{1,4}(\.\w{1,4}){3}(\/\d+)?$/;
/** The start of a global, private or link-local address, and at least one more group. */
const NEARLY_IPV6 = /^(?:(?:[23]|f[c-e])[\da-f]{2,3}(?=.*(?:::|:\w*:\w*:))|:)(?::\w{0,5}){1,9}(?:\/\w*)?$/i;

/** The first word, without what copying brings along: invisible characters, punctuation, and the rest of a URL. */
function coreOf(text: string): string {
  const visible = text
    .normalize('NFKC')
    .replace(UNPRINTABLE, (character) => (/\s/.test(character) && character !== '\ufeff' ? ' ' : ''))
    .replace(/[[(]\.[\])]|。/g, '.')
    .replace(/ *\. */g, '.');
  const [word] = visible.replace(/^[\s"'`<(“‘]+/, '').split(/\s|,(?=\d+\.\d+\.)|;/);
  const host = /^(?:[a-z]+:)?\/\/([^/?#]+)/i.exec(word)?.[1] ?? word;
  return host.replace(/["'`>)”’.,/]+$/, '').replace(/(?<=\.\d+):$/, '');
}

function resemblesAddress(core: string): boolean {
  if (parseRange(core) || looksLikeRange(core) || clientNamed(core, DEFAULT_IPV6_PREFIX)) return true;
  return [NEARLY_IPV4, GARBLED_IPV4, NEARLY_IPV6].some((pattern) => pattern.test(core));
}

/** Whether the text is no address or range, but was evidently meant as one. */
export function isMistypedAddress(text: string): boolean {
  return !parseRange(text) && resemblesAddress(coreOf(text.slice(0, 2 * LONGEST_PEER)));
}

export function checkNotMistyped(text: string): void {
  if (!isMistypedAddress(text)) return;
  const core = coreOf(text.slice(0, 2 * LONGEST_PEER));
  // The rest of the text is not repeated, as a URL may hold a credential.
  const problem = parseRange(core)
    ? `there is more here than the address ${core}. Give one address or range, with nothing around it.`
    : clientNamed(core, DEFAULT_IPV6_PREFIX)
      ? `'${printable(core)}' is not a plain address. Leave out the port and any brackets.`
      : `'${printable(core)}' is not an address or a CIDR range. Write it like 192.0.2.1, 192.0.2.0/24 or 2001:db8::/32.`;
  throw new WeirgateError('INVALID_ADDRESS', problem);
}
