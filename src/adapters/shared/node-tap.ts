import type { ServerResponse } from 'node:http';
import type { ResponseTap } from '../../llm/response-tap.ts';

/** Shows `tap` what a handler writes. Node has no event for that. */
export function tapResponse(response: ServerResponse, tap: ResponseTap): void {
  for (const name of ['write', 'end'] as const) {
    const original = response[name].bind(response) as (...args: unknown[]) => never;
    // V8 keeps a function that is written straight into a property until a full collection, and the request with it.
    const tapped = (chunk?: unknown, ...rest: unknown[]): never => {
      const encoding = typeof rest[0] === 'string' ? (rest[0] as BufferEncoding) : undefined;
      if (typeof chunk === 'string') tap.write(Buffer.from(chunk, encoding));
      else if (chunk instanceof Uint8Array) tap.write(chunk);
      return original(chunk, ...rest);
    };
    response[name] = tapped;
  }
}
