// A list file may hold credentials, so a message repeats only the text that is evidently none.
import { show } from '../common/errors.ts';

const PLACEHOLDER = /^(?:n\/a|none|null|unknown|-?)$/i;
const SHORT_GROUPS = /^(?!.*\w{6})[\w*.,:/[\] -]{1,100}$/;
const ADDRESS_PUNCTUATION = /[.,].*[.,/]|:.*:/;
const MAX_STRAY_LETTERS = 2;
const MAX_NAME_LENGTH = 20;
/** Such as `prefixes`, `ipv6_cidrs` and `addressPrefixes`. */
const NAME = /^[A-Z]?[a-z]{2,}[46]?(?:[A-Z_ -][a-z]{2,}[46]?)*$/;

function isNearlyAnAddress(text: string): boolean {
  if (!SHORT_GROUPS.test(text) || !ADDRESS_PUNCTUATION.test(text)) return false;
  return (text.match(/[g-z_]/gi)?.length ?? 0) <= MAX_STRAY_LETTERS;
}

/** The text in quotes if it is nearly an address, and otherwise `standIn`. */
export function quoted(text: string, standIn: string): string {
  return PLACEHOLDER.test(text) || isNearlyAnAddress(text) ? show(text) : standIn;
}

/** A field's name if it is a few plain words, and otherwise `*`. */
export function plainName(name: string): string {
  return name.length <= MAX_NAME_LENGTH && NAME.test(name) ? name : '*';
}
