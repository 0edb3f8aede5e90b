import { MAX_LINE_LENGTH } from './wrapped.ts';

const OPENING = /^\s{0,16}\[?\{\s*$/;
const CLOSING_AND_OPENING = /^\s*\},\s*\{\s*$/;

/** Joins the lines of an indented JSON object. It goes by the indentation, so a stray brace costs no other line. */
export class IndentedJson {
  private text: string | undefined;
  private indent = 0;

  constructor(private readonly onUnclosed: () => void) {}

  /** The line itself, a whole object if the line closes one, or undefined if it is within one. */
  add(line: string): string | undefined {
    if (this.text !== undefined) {
      const indent = line.search(/\S/);
      const isInside = indent < 0 || indent > this.indent;
      if (isInside || line[indent] === '}') {
        if (this.text.length <= MAX_LINE_LENGTH) this.text += isInside ? line.trim() : '}';
        if (isInside) return undefined;
        const { text } = this;
        this.text = CLOSING_AND_OPENING.test(line) ? '{' : undefined;
        return text;
      }
      this.end();
    }
    if (!OPENING.test(line)) return line;
    this.text = '{';
    this.indent = line.search(/\S/);
    return undefined;
  }

  end(): void {
    if (this.text !== undefined) this.onUnclosed();
    this.text = undefined;
  }
}
