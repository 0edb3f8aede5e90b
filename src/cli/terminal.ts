export type Cell = string | number | undefined;

/** Controls, line separators, direction overrides and other invisible characters, and lone surrogates. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;
const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}\u3000\uff01-\uff60]/u;

/** Text from a client or a file as it may be written to a terminal: on one line, with no control character. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.codePointAt(0)!.toString(16);
    return code.length <= 2 ? `\\x${code.padStart(2, '0')}` : `\\u{${code}}`;
  });
}

/** Indented JSON in which the control characters that `JSON.stringify` lets through are escaped too. */
export function printableJson(value: unknown): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, null, 2).replace(UNPRINTABLE, (character) =>
    character === '\n' ? character : character.split('').map(escape).join(''),
  );
}

function columnsOf(character: string): number {
  return /\p{M}/u.test(character) ? 0 : WIDE.test(character) ? 2 : 1;
}

function widthOf(text: string): number {
  return /^[ -~]*$/.test(text) ? text.length : Array.from(text).reduce((sum, next) => sum + columnsOf(next), 0);
}

/** Printable text cut to `width` columns, with an ellipsis if anything is left out. */
export function clip(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  let room = width - 1;
  const kept = Array.from(text).filter((character) => (room -= columnsOf(character)) >= 0);
  return `${kept.join('')}…`;
}

const numbers = new Intl.NumberFormat('en-US', { maximumFractionDigits: 1 });

function textOf(cell: Cell): string {
  return typeof cell === 'number' ? numbers.format(cell) : printable(cell ?? '-');
}

/**
 * Aligned columns under a header, with no final line break. Every cell is made printable, and a missing one is a dash.
 * A column that holds a number, or whose title is in `alignRight`, is set flush right.
 */
export function table(header: string[], rows: Cell[][], alignRight: string[] = []): string {
  const lines = [header, ...rows].map((row) => header.map((_, column) => textOf(row[column])));
  const columns = header.map((title, column) => ({
    width: lines.reduce((widest, line) => Math.max(widest, widthOf(line[column])), 0),
    isRight: alignRight.includes(title) || rows.some((row) => typeof row[column] === 'number'),
  }));
  const pad = (text: string, column: number): string => {
    const padding = ' '.repeat(columns[column].width - widthOf(text));
    return columns[column].isRight ? padding + text : text + padding;
  };
  return lines.map((line) => line.map(pad).join('  ').trimEnd()).join('\n');
}
