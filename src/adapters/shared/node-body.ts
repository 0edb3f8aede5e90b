import type { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { type Body, bodyWaitMs } from '../../http/request.ts';

type BodyStream = Readable & {
  readonly complete: boolean;
  readonly headers: { 'content-length'?: string; 'transfer-encoding'?: string };
};

/** While the process holds this much of bodies that are not yet whole, it gives up on large ones. */
const MAX_BYTES_BEING_READ = 256 * 2 ** 20;
const ALWAYS_READ_BYTES = 65_536;

let bytesBeingRead = 0;

/** Reads until the body is whole, too long or too slow, and puts it back for the application. */
export async function peekBody(request: BodyStream, maxBytes: number): Promise<Body> {
  const length = request.headers['transfer-encoding'] ? NaN : Number(request.headers['content-length']);
  // Lets the parser finish what has arrived. To listen to an empty body that has ended would use up its `end` event.
  await setImmediate();
  const chunks: Buffer[] = [];
  let size = 0;
  let lackedMemory = false;
  const isWhole = (): boolean => (length >= 0 ? size >= length : request.complete && request.readableLength === 0);
  if (isWhole() || request.destroyed) return { bytes: Buffer.alloc(0), isWhole: isWhole() };

  return new Promise((resolve) => {
    const timer = setTimeout(finish, bodyWaitMs(maxBytes));
    request.on('readable', take).on('close', finish);

    function take(): void {
      while (request.readableLength > 0) {
        const chunk = Buffer.from(request.read() as Buffer | string);
        chunks.push(chunk);
        size += chunk.length;
        bytesBeingRead += chunk.length;
      }
      lackedMemory = !isWhole() && size > ALWAYS_READ_BYTES && bytesBeingRead > MAX_BYTES_BEING_READ;
      if (isWhole() || size > maxBytes || lackedMemory) finish();
    }

    function finish(): void {
      clearTimeout(timer);
      bytesBeingRead -= size;
      request.off('readable', take).off('close', finish);
      const body = { bytes: Buffer.concat(chunks), isWhole: isWhole() && size <= maxBytes, lackedMemory };
      if (size > 0) request.unshift(body.bytes);
      resolve(body);
    }
  });
}

/** Whether the body is held up by its client. One that the application has yet to read is not. */
export function isUploading(request: BodyStream & { readonly httpVersionMajor: number }): boolean {
  return request.httpVersionMajor === 1 && !request.complete && request.readableLength < request.readableHighWaterMark;
}
