type Body = RequestInit['body'];

function copyHeaders(headers: NonNullable<RequestInit['headers']>): RequestInit['headers'] {
  return Symbol.iterator in headers ? new Headers(headers) : { ...headers };
}

/** Text and blobs never change, and a stream cannot be copied. */
function copyBody(body: Body): Body {
  if (body instanceof URLSearchParams) return new URLSearchParams(body);
  if (body instanceof ArrayBuffer) return body.slice(0);
  if (ArrayBuffer.isView(body)) return Buffer.from(new Uint8Array(body.buffer, body.byteOffset, body.byteLength));
  if (!(body instanceof FormData)) return body;
  const copy = new FormData();
  for (const [name, value] of body) copy.append(name, value);
  return copy;
}

/** `fetch` reads its options at once, so callers may change them for their next call while this one still waits. */
export function copyInit(init: RequestInit | undefined): RequestInit | undefined {
  // A `Request` may stand in for the options, and has no fields of its own to copy.
  if (!init || init instanceof Request) return init;
  const { headers, body } = init;
  return { ...init, ...(headers && { headers: copyHeaders(headers) }), ...(body && { body: copyBody(body) }) };
}
