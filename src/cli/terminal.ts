import stringWidth from 'string-width';
import { printable, UNPRINTABLE } from '../common/printable.ts';

export type Cell = string | number | undefined;

/** Indented JSON in which the control characters that `JSON.stringify` lets through are escaped too. */
export function printableJson(value: unknown): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, null, 2).replace(UNPRINTABLE, (character) =>
    character === '\n' ? character : character.split('').map(escape).join(''),
  );
}

/** Printable text cut to `width` columns, with an ellipsis if anything is left out. */
export function clip(text: string, width: number): string {
  if (stringWidth(text) <= width) return text;
  let room = width - 1;
  const kept = Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment).filter(
    (character) => (room -= stringWidth(character)) >= 0,
  );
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
    width: lines.reduce((widest, line) => Math.max(widest, stringWidth(line[column])), 0),
    isRight: alignRight.includes(title) || rows.some((row) => typeof row[column] === 'number'),
  }));
  const pad = (text: string, column: number): string => {
    const padding = ' '.repeat(columns[column].width - stringWidth(text));
    return columns[column].isRight ? padding + text : text + padding;
  };
  return lines.map((line) => line.map(pad).join('  ').trimEnd()).join('\n');
}
