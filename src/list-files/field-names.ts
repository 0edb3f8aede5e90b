// What the name of a table's column, or of a JSON field, says about its values.
import type { ListName } from './findings.ts';

export type Role = 'start' | 'end' | 'mask' | 'reason' | 'scope' | 'action' | 'duration' | 'simulated';

export interface FieldName {
  readonly text: string;
  readonly role?: Role;
  /** 2 for a plain name such as `IP Address`, 1 for a qualified one such as `dst_ip`, and 0 for any other. */
  readonly addressRank: 0 | 1 | 2;
  /** It says `ip`, `cidr` or `address`. A `value` or a `host` may well be something else. */
  readonly promisesAddress: boolean;
  /** It says IPv4 or IPv6. */
  readonly namesFamily: boolean;
  /** It is made only of words that headings use, and so is hardly anybody's key. */
  readonly isHeading: boolean;
}

const ADDRESS = /^(?:ip(?:v[46])?(?:addr|address)?s?|cidrs?|addr|address(?:es)?|adres(?:sen?)?)$/;
const MAYBE_ADDRESS =
  /^(?:net(?:work|block)?s?|subnets?|prefix(?:es)?|ranges?|hosts?|value|indicator|ioc|(?:black|block|deny|white|allow)list)$/;
const FILLER = /^(?:v[46]|or|block|list|blocked|banned|allowed|bad|malicious)$/;
const PARTY = /^(?:src|source|dst|dest|destination|target|client|remote|attacker|start|end)$/;

const ROLES: [Role, RegExp][] = [
  ['start', /^(?:ip|range|address)?(?:start|first|begin)(?:ip|range)?(?:addr|address)?$|^ipfrom$|^fromip$/],
  ['end', /^(?:ip|range|address)?(?:end|last)(?:ip|range)?(?:addr|address)?$|^ipto$|^toip$/],
  ['mask', /^(?:(?:sub)?net)?mask$|^(?:prefix|mask|cidr)(?:len|length|bits)?$|^subnet$|^bits$/],
  ['reason', /^(?:reason|comments?|notes?|description|scenario|malware|sblid)$/],
  ['scope', /^scope$/],
  ['action', /^(?:action|type|mode|policy|access|rule|list|status)$/],
  ['duration', /^(?:duration|expiration)$/],
  ['simulated', /^simulated$/],
];

const MAX_NAME_LENGTH = 100;

export const UNNAMED = readFieldName('');

export function readFieldName(written: string): FieldName {
  const text = written.slice(0, MAX_NAME_LENGTH);
  const spaced = text.replace(/([a-z\d])([A-Z])/g, '$1 $2').toLowerCase();
  const words = spaced.match(/[\p{L}\d]+/gu) ?? [];
  const isAddressWord = (word: string): boolean => ADDRESS.test(word) || MAYBE_ADDRESS.test(word);
  const qualifiers = words.filter((word) => !isAddressWord(word) && !FILLER.test(word));
  const hasAddressWord = words.some(isAddressWord);
  const role = ROLES.find(([, name]) => name.test(words.join('')))?.[0];
  const isQualified = hasAddressWord || role === 'start' || role === 'end' || words.some((word) => PARTY.test(word));
  return {
    text,
    role,
    addressRank: hasAddressWord && qualifiers.length === 0 ? 2 : isQualified ? 1 : 0,
    promisesAddress: words.some((word) => ADDRESS.test(word)),
    namesFamily: /v[46]/.test(spaced),
    isHeading: hasAddressWord && qualifiers.every((word) => PARTY.test(word)),
  };
}

/** The list that a word such as `deny` or `whitelist` stands for. */
export function listNamedBy(word: string): ListName | undefined {
  if (/^(?:allow(?:ed)?|accept|permit|(?:allow|white)[ _-]?list(?:ed)?)(?:_?ips)?$/i.test(word)) return 'allow';
  return /^(?:deny|denied|ban(?:s|ned)?|block(?:ed)?|drop|reject|(?:black|block|deny)[ _-]?list(?:ed)?)(?:_?ips)?$/i.test(
    word,
  )
    ? 'ban'
    : undefined;
}
