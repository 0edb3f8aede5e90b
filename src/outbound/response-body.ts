import { finished } from 'node:stream';

const dropped = new FinalizationRegistry<() => void>((end) => end());

/**
 * Calls `end`, perhaps more than once, when the body has been read, has failed, or has been cancelled or collected as
 * garbage. The response is left as it is. `end` must not refer to it, or it is never collected.
 */
export function onBodyEnd({ body, headers }: Response, end: () => void): void {
  if (!body || headers.get('content-length') === '0') return end();
  // Node takes web streams here too, which its types do not say.
  finished(body as unknown as NodeJS.ReadableStream, end);
  dropped.register(body, end);
}

/** Frees the connection of a response that nobody will read. Never rejects. */
export async function discardBody(response: Response): Promise<void> {
  try {
    await response.body?.cancel();
  } catch {
    // A body that has failed holds no connection.
  }
}
