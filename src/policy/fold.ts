/** Accents, and signs that do not show. The vowel signs of other scripts stay, as they make different names. */
const UNSEEN =
  /[\u0300-\u036f]|[\u1ab0-\u1aff]|[\u1dc0-\u1dff]|[\u20d0-\u20ff]|[\ufe20-\ufe2f]|\p{Default_Ignorable_Code_Point}|\p{Cc}/gu;

/** Letters that Unicode does not take apart, but that databases compare as these. */
const PLAIN_LETTERS: Record<string, string> = { ø: 'o', đ: 'd', ð: 'd', ł: 'l', ħ: 'h', æ: 'ae', œ: 'oe', ς: 'σ' };
const SPECIAL_LETTER = new RegExp(`[${Object.keys(PLAIN_LETTERS).join('')}]`, 'g');

/** No account's name is longer, and normalising can make text 18 times as long. */
const MAX_LENGTH = 1000;

/** One spelling for all that differ only in case, accents, Unicode width or the spaces around them. Never empty. */
export function fold(text: string): string {
  const bare = text.replace(UNSEEN, '').trim().slice(0, MAX_LENGTH).normalize('NFKD');
  // By way of capitals, ß and ss become one.
  const lower = bare.toLowerCase().toUpperCase().toLowerCase().replace(UNSEEN, '');
  return lower.replace(SPECIAL_LETTER, (letter) => PLAIN_LETTERS[letter]).trim() || ' ';
}
