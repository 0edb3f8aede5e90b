import type { LogEntry } from '../entry.ts';
import { CLOUDFRONT_FIELDS, W3C_FIELDS } from '../layouts/fields.ts';
import { columnReader, type RowReader } from './row.ts';

const DIRECTIVE = /^#(Fields|Version|Software|Date|Start-Date|End-Date|Remark):/i;

/** A quoted value, in which a quote is doubled, or a word. */
const VALUE = /"((?:[^"]|"")*)"(?!\S)|\S+/g;

function valuesOf(line: string, count: number): string[] {
  const values = line.split(line.includes('\t') ? '\t' : ' ');
  // IIS quotes nothing, so a client's quotes must not join the values of a line that has the right number.
  if (values.length === count) return values.map((value) => (/^"[^"]*"$/.test(value) ? value.slice(1, -1) : value));
  return Array.from(line.matchAll(VALUE), ([word, quoted]) => quoted?.replaceAll('""', '"') ?? word);
}

/** Reads the lines of one log by the last `#Fields` line before them. */
export class W3cReader {
  private count = 0;
  private readRow: RowReader<string[]> | undefined;

  constructor(private readonly wanted: readonly string[]) {}

  get hasFields(): boolean {
    return this.readRow !== undefined;
  }

  /** False if the line is no directive. */
  takeDirective(line: string): boolean {
    const directive = line.startsWith('#') ? DIRECTIVE.exec(line) : null;
    if (directive?.[1].toLowerCase() === 'fields') {
      const columns = line.slice(directive[0].length).trim().toLowerCase().split(/\s+/);
      const isCloudFront = columns.some((name) => name.startsWith('x-edge-') || name === 'x-host-header');
      this.readRow = columnReader(isCloudFront ? CLOUDFRONT_FIELDS : W3C_FIELDS, this.wanted, columns);
      this.count = columns.length;
    }
    return directive !== null;
  }

  /** Undefined if the line does not have a value for each field. */
  read(line: string): LogEntry | string | undefined {
    if (!this.readRow) return undefined;
    const values = valuesOf(line.trimEnd(), this.count);
    return values.length === this.count ? this.readRow(values) : undefined;
  }
}
