import type { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { type Body, BODY_WAIT_MS } from '../../http/request.ts';

type BodyStream = Readable & { readonly complete: boolean; readonly headers: { 'content-length'?: string } };

/** Reads until the body is whole, too long or too slow, and puts it back for the application. */
export async function peekBody(request: BodyStream, maxBytes: number): Promise<Body> {
  const length = Number(request.headers['content-length']);
  // Lets the parser finish what has arrived. To listen to an empty body that has ended would use up its `end` event.
  await setImmediate();
  const chunks: Buffer[] = [];
  let size = 0;
  const isWhole = (): boolean => (length >= 0 ? size >= length : request.complete && request.readableLength === 0);
  if (isWhole() || request.destroyed) return { bytes: Buffer.alloc(0), isWhole: isWhole() };

  return new Promise((resolve) => {
    const timer = setTimeout(finish, BODY_WAIT_MS);
    request.on('readable', take).on('close', finish);

    function take(): void {
      while (request.readableLength > 0) {
        const chunk = Buffer.from(request.read() as Buffer | string);
        chunks.push(chunk);
        size += chunk.length;
      }
      if (isWhole() || size > maxBytes) finish();
    }

    function finish(): void {
      clearTimeout(timer);
      request.off('readable', take).off('close', finish);
      const body = { bytes: Buffer.concat(chunks), isWhole: isWhole() && size <= maxBytes };
      if (size > 0) request.unshift(body.bytes);
      resolve(body);
    }
  });
}
