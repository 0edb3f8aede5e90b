import { MAX_LINE_LENGTH, type Wrapped } from './wrapped.ts';

/** The parts of a line come close together, so few streams have one unfinished. */
const MOST_STREAMS = 64;

interface Start {
  readonly text: string;
  readonly parts: number;
}

/** Joins the parts into which a container runtime splits a long line. */
export class PartialLines {
  private readonly starts = new Map<string, Start>();

  /** The whole line, or undefined if more is to come. A line that is too long already stops growing. */
  add({ text, stream, isPartial }: Wrapped, depth: number): string | undefined {
    if (stream === undefined || (!isPartial && this.starts.size === 0)) return text;
    // Wrappers inside each other have streams of the same names.
    const key = `${depth} ${stream}`;
    const { text: start, parts } = this.starts.get(key) ?? { text: '', parts: 0 };
    const line = start.length > MAX_LINE_LENGTH ? start : start + text;
    this.starts.delete(key);
    if (!isPartial || this.starts.size === MOST_STREAMS) return line;
    this.starts.set(key, { text: line, parts: parts + 1 });
    return undefined;
  }

  /** The lines that the log ends in the middle of. */
  unfinished(): Start[] {
    return [...this.starts.values()];
  }
}
