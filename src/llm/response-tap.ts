import type { Transform } from 'node:stream';
import { finished } from 'node:stream/promises';
import { decoderFor } from '../common/content-coding.ts';
import type { MaybePromise } from '../common/maybe-promise.ts';
import { UsageReader } from './usage.ts';

/** If the decoder falls this far behind the response, the usage goes unread. */
const MAX_UNDECODED_BYTES = 16 * 2 ** 20;

/** Middleware may see a body before it is compressed, although the header already names the coding. */
function isPlainText(start: Uint8Array): boolean {
  return start.subarray(0, 8).every((byte) => (byte >= 0x20 && byte < 0x7f) || byte === 0x0a || byte === 0x0d);
}

/** Reads the usage from a copy of a response's bytes, and never holds them up. */
export class ResponseTap {
  private reader: UsageReader | undefined;
  private decoder: Transform | undefined;

  constructor(private readonly header: (name: string) => unknown) {}

  write(chunk: Uint8Array): void {
    if (chunk.length === 0) return;
    if (!this.reader) {
      const reader = (this.reader = new UsageReader(String(this.header('content-type'))));
      this.decoder = isPlainText(chunk) ? undefined : decoderFor(this.header('content-encoding'));
      this.decoder?.on('data', (plain: Buffer) => reader.write(plain)).on('error', () => {});
    }
    if (!this.decoder) this.reader.write(chunk);
    else if (this.decoder.writableLength > MAX_UNDECODED_BYTES) this.decoder.destroy();
    else if (this.decoder.writable) this.decoder.write(Buffer.from(chunk));
  }

  /** Undefined if the response had no body. */
  end(): MaybePromise<UsageReader | undefined> {
    const done = (): UsageReader | undefined => this.reader;
    return this.decoder ? finished(this.decoder.end()).then(done, done) : this.reader;
  }
}
