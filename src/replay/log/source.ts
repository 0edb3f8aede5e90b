import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { createGunzip } from 'node:zlib';
import { LogError } from '../errors.ts';
import type { Unreadable } from '../report.ts';
import type { LogEntry } from './entry.ts';
import type { TextLayout } from './layouts/text.ts';
import { LogParser } from './parser.ts';
import { RunQueue } from './queue.ts';
import { MAX_LINE_LENGTH } from './wrappers/wrapped.ts';

export interface Log {
  readonly name: string;
  /** Its bytes, compressed with gzip or not. */
  open(): AsyncIterable<Buffer>;
}

const CHUNK_BYTES = 64 * 1024;
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);

/** How many unreadable lines are named. */
export const NAMED_LINES = 5;

const FAILURES: Partial<Record<string, string>> = {
  ENOENT: 'no such file',
  EACCES: 'permission denied',
  EISDIR: 'this is a folder. Name the files in it',
  Z_BUF_ERROR: 'the gzip data is cut off',
  Z_DATA_ERROR: 'the gzip data is damaged',
};

/** `-` is standard input. */
export function logAt(path: string): Log {
  if (path === '-') return { name: 'standard input', open: () => process.stdin };
  return { name: path, open: () => createReadStream(path, { highWaterMark: CHUNK_BYTES }) };
}

/** One log, read into entries a chunk at a time. */
export class Source {
  readonly name: string;
  /** As they are stored, before any decompression. */
  bytesRead = 0;
  requests = 0;
  unreadable = 0;
  /** The most that a line was older than one before it. */
  disorderMs = 0;
  readonly firstUnreadable: Unreadable[] = [];
  /** None is empty. */
  readonly batches: AsyncGenerator<LogEntry[], undefined>;
  private lines = 0;
  private latest = 0;
  private entries: LogEntry[] = [];
  private readonly unordered = new RunQueue();
  private readonly parser: LogParser;

  /** `wanted` names the headers to keep. With a `layout`, no other is tried. */
  constructor(log: Log, wanted: readonly string[], layout?: TextLayout) {
    this.name = log.name;
    this.parser = new LogParser(
      wanted,
      layout,
      (entry) => this.entries.push(entry),
      (reason) => this.noteUnreadable(reason),
    );
    this.batches = this.read(log);
  }

  get ambiguous(): number {
    return this.parser.ambiguous;
  }

  private async *read(log: Log): AsyncGenerator<LogEntry[], undefined> {
    const decoder = new StringDecoder();
    let partial = '';
    let endsInReturn = false;
    try {
      for await (const chunk of this.unzipped(log)) {
        const text = decoder.write(chunk);
        const lines = text.includes('\r') ? text.split(/\r\n?|\n/) : text.split('\n');
        if (endsInReturn && text.startsWith('\n')) lines.shift();
        endsInReturn = text.endsWith('\r');
        // A line that is too long already stops growing.
        lines[0] = partial.length > MAX_LINE_LENGTH ? partial : partial + lines[0];
        partial = lines.pop()!;
        this.parse(lines);
        yield* this.takeBatch();
      }
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      throw code ? new LogError(`Cannot read ${this.name}: ${FAILURES[code] ?? message}.`) : error;
    }
    this.parse([partial + decoder.end()]);
    this.parser.end();
    yield* this.takeBatch();
    yield* this.unordered.takeWhile(() => this.unordered.size > 0);
  }

  /** Goes by the first bytes, because a pipe has no name. */
  private async *unzipped(log: Log): AsyncGenerator<Buffer> {
    const rest = this.counted(log);
    let head = Buffer.alloc(0);
    while (head.length < GZIP_MAGIC.length) {
      const { value } = await rest.next();
      if (!value) break;
      head = Buffer.concat([head, value]);
    }
    async function* whole(): AsyncGenerator<Buffer> {
      try {
        yield head;
        yield* rest;
      } finally {
        await rest.return(undefined);
      }
    }
    const isZipped = GZIP_MAGIC.equals(head.subarray(0, GZIP_MAGIC.length));
    // A failure destroys the last stream, so it reaches whoever reads that.
    yield* isZipped ? pipeline(whole, createGunzip({ chunkSize: CHUNK_BYTES }), () => {}) : whole();
  }

  private async *counted(log: Log): AsyncGenerator<Buffer, undefined> {
    for await (const chunk of log.open()) {
      this.bytesRead += chunk.length;
      yield chunk;
    }
  }

  private parse(lines: readonly string[]): void {
    for (const line of lines) {
      this.lines++;
      this.parser.add(line);
    }
  }

  private noteUnreadable(reason: string): void {
    if (this.unreadable++ < NAMED_LINES) this.firstUnreadable.push({ log: this.name, line: this.lines, reason });
  }

  /** The entries since the last batch. Those of a log that keeps no order wait for its end. */
  private takeBatch(): [LogEntry[]] | [] {
    const { entries } = this;
    if (entries.length === 0) return [];
    this.entries = [];
    this.requests += entries.length;
    if (this.parser.isUnordered) {
      this.unordered.add(entries, this.lines);
      return [];
    }
    for (const { time } of entries) {
      this.latest = Math.max(this.latest, time);
      this.disorderMs = Math.max(this.disorderMs, this.latest - time);
    }
    return [entries];
  }
}
