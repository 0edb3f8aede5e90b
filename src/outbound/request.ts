import { copyInit } from './copy-init.ts';

type FetchInput = string | URL | Request;

const IDEMPOTENT_METHODS = ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE'];

/** The bytes of a request's body. Undefined, with the body left unread, if it was given as a stream. */
async function bytesOf(request: Request): Promise<Blob | undefined> {
  let copy: Request;
  try {
    // The Fetch standard forbids a stream in this mode, and offers no other way to tell one. `clone` would keep the
    // whole of a stream in memory.
    copy = new Request(request, { method: 'POST', mode: 'no-cors' });
  } catch {
    return undefined;
  }
  return new Blob([await copy.arrayBuffer()]);
}

/** The arguments of one call to `fetch`. Throws as `fetch` would if the URL, the method or a header is wrong. */
export class OutboundRequest {
  /** The URL, method and headers, with no body. */
  readonly head: Request;
  readonly signal: AbortSignal | undefined;
  /** The `Request` whose body is to be sent, if the body is not in `init`. */
  private readonly bodyOwner: Request | undefined;
  private readonly input: FetchInput;
  private readonly init: RequestInit | undefined;
  private bytes: Blob | undefined;

  constructor(input: FetchInput, init: RequestInit | undefined) {
    const given = typeof input === 'object' && 'url' in input ? input : undefined;
    this.head = new Request(given?.url ?? input, {
      method: init?.method ?? given?.method,
      headers: init?.headers ?? given?.headers,
    });
    if (/^(GET|HEAD)$/.test(this.head.method) && (init?.body ?? given?.body ?? null) !== null)
      throw new TypeError(`A ${this.head.method} request cannot have a body.`);
    this.input = input instanceof URL ? new URL(input) : input;
    this.init = copyInit(init);
    this.signal = (init?.signal === undefined ? given?.signal : init.signal) ?? undefined;
    this.bodyOwner = given?.body && (init?.body ?? null) === null ? given : undefined;
  }

  /** Whether it does no harm if the other side processes it twice. */
  get isIdempotent(): boolean {
    const { method, headers } = this.head;
    return IDEMPOTENT_METHODS.includes(method) || headers.has('idempotency-key') || headers.has('x-idempotency-key');
  }

  /** Whether the body can be sent again. Call `keepBody` before the first `send`. */
  get isReplayable(): boolean {
    if (this.bodyOwner) return this.bytes !== undefined;
    const body: unknown = this.init?.body;
    if (typeof body !== 'object' || body === null) return true;
    return !(Symbol.asyncIterator in body || 'next' in body);
  }

  /** Sending a `Request` uses up its body, so this keeps a copy. */
  async keepBody(): Promise<void> {
    if (this.bodyOwner) this.bytes = await bytesOf(this.bodyOwner);
  }

  send(fetch: typeof globalThis.fetch): Promise<Response> {
    const { input, init, bytes } = this;
    if (!bytes) return fetch(input, init);
    // A copy of a `Request` follows its signal only as long as the copy is not collected.
    return fetch(new Request(input, { method: this.head.method, body: bytes }), { ...init, signal: this.signal });
  }
}
