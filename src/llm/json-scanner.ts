const [QUOTE, BACKSLASH, COLON, COMMA, LINE_FEED, RETURN] = Buffer.from('"\\:,\n\r');
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = Buffer.from('{}[]');

const LONGEST_NAME = 32;
const LONGEST_VALUE = 16_384;

export interface Picker {
  /** `parent` is the name of the top-level field whose object has this one, or empty at the top level. */
  wants(name: string, parent: string): boolean;
  onField(name: string, value: unknown): void;
  /** A top-level object has ended. */
  onDocument(): void;
}

/**
 * Picks a few small fields from JSON objects as they stream by, in bounded memory. The objects may stand alone, on lines,
 * in an array or in server-sent events: whatever lies between them is skipped.
 */
export class JsonScanner {
  /** How many objects and arrays are open within a top-level object, that one included. */
  private depth = 0;
  private isInString = false;
  private isEscaped = false;
  private isLineEmpty = false;
  /** The last short string, which a colon shows to be a name. */
  private name = '';
  private parent = '';
  private picked: { name: string; depth: number; bytes: number[] } | undefined;

  constructor(
    private readonly picker: Picker,
    private readonly isEventStream: boolean,
  ) {}

  write(chunk: Uint8Array): void {
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (this.picked && this.picked.bytes.push(byte) > LONGEST_VALUE) this.picked = undefined;
      if (this.isEventStream && byte !== RETURN) this.followLines(byte);
      if (this.isInString) this.inString(byte);
      else if (this.depth > 0) this.inStructure(byte);
      else if (byte === OPEN_OBJECT) this.depth = 1;
    }
  }

  /** An empty line ends an event, whatever it held. */
  private followLines(byte: number): void {
    if (byte === LINE_FEED && this.isLineEmpty) [this.depth, this.isInString, this.picked] = [0, false, undefined];
    this.isLineEmpty = byte === LINE_FEED;
  }

  private inString(byte: number): void {
    if (byte === QUOTE && !this.isEscaped) this.isInString = false;
    else if (this.depth <= 2 && this.name.length < LONGEST_NAME) this.name += String.fromCharCode(byte);
    this.isEscaped = byte === BACKSLASH && !this.isEscaped;
  }

  private inStructure(byte: number): void {
    if (byte === QUOTE) {
      this.isInString = true;
      this.name = '';
    } else if (byte === COLON && this.depth <= 2) {
      const { name, depth } = this;
      if (depth === 1) this.parent = name;
      if (!this.picked && this.picker.wants(name, depth === 1 ? '' : this.parent))
        this.picked = { name, depth, bytes: [] };
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      this.depth++;
    } else if (byte === COMMA || byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      if (this.picked?.depth === this.depth) this.endField(this.picked);
      if (byte !== COMMA && --this.depth === 0) this.picker.onDocument();
    }
  }

  private endField({ name, bytes }: { name: string; bytes: number[] }): void {
    this.picked = undefined;
    let value: unknown;
    try {
      value = JSON.parse(Buffer.from(bytes.slice(0, -1)).toString());
    } catch {
      return;
    }
    this.picker.onField(name, value);
  }
}
