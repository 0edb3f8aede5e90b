import type { Socket } from 'node:net';

export const MAX_HEAD_BYTES = 64 * 1024;

const STATUS_AT = 'HTTP/1.1 '.length;
const DIGIT_ONE = 0x31;

/** undici writes this in one piece. The gateway's test of trailers fails if that changes. */
const END_OF_CHUNKS = '\r\n0\r\n\r\n';

type WriteCallback = (error?: NodeJS.ErrnoException | null) => void;

/** An upstream may answer 413 and close. The write is then left pending, and reading finds the answer, or the end. */
function unlessClosedByPeer(done: WriteCallback): WriteCallback {
  return (error) => {
    if (error?.code !== 'EPIPE' && error?.code !== 'ECONNRESET') done(error);
  };
}

/**
 * Makes up for what undici lacks, on the sockets of one client. It drops a `100 Continue` that nobody asked for, which
 * undici takes for an error. It adds a request's trailers. And it keeps an early answer from being lost to a failed write.
 */
export class Wire {
  private trailers: (() => string) | undefined;
  private awaitsFinalHead = false;
  /** The start of a head that may be an interim one. */
  private held: Buffer | undefined;

  beginExchange(trailers: (() => string) | undefined): void {
    this.trailers = trailers;
    this.awaitsFinalHead = true;
    this.held = undefined;
  }

  attach<S extends Socket>(socket: S): S {
    const push = socket.push.bind(socket);
    const write = socket.write.bind(socket) as (data: unknown, ...rest: unknown[]) => boolean;
    socket.push = (chunk: Buffer | null) => push(chunk && this.awaitsFinalHead ? this.withoutContinues(chunk) : chunk);
    socket.write = (data: unknown, ...rest: unknown[]) =>
      write(this.trailers && data === END_OF_CHUNKS ? `\r\n0\r\n${this.trailers()}\r\n` : data, ...rest);
    const [writeOne, writeSeveral] = [socket._write.bind(socket), socket._writev!.bind(socket)];
    socket._write = (chunk, encoding, done) => writeOne(chunk, encoding, unlessClosedByPeer(done));
    socket._writev = (chunks, done) => writeSeveral(chunks, unlessClosedByPeer(done));
    return socket;
  }

  private withoutContinues(chunk: Buffer): Buffer {
    let rest = this.held ? Buffer.concat([this.held, chunk]) : chunk;
    const passed: Buffer[] = [];
    for (;;) {
      const isInterim = rest.length <= STATUS_AT || rest[STATUS_AT] === DIGIT_ONE;
      const end = isInterim ? rest.indexOf('\r\n\r\n') : -1;
      const status = end < 0 ? '' : rest.toString('latin1', STATUS_AT, STATUS_AT + 3);
      this.awaitsFinalHead = isInterim && status !== '101' && (end >= 0 || rest.length <= MAX_HEAD_BYTES);
      if (!this.awaitsFinalHead) return passed.length > 0 ? Buffer.concat([...passed, rest]) : rest;
      this.held = rest;
      if (end < 0) return Buffer.concat(passed);
      if (status !== '100') passed.push(rest.subarray(0, end + 4));
      rest = rest.subarray(end + 4);
    }
  }
}
