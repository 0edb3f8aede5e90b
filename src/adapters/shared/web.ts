import type { Admission } from '../../http/answers/admission.ts';
import { mergeHeaders } from '../../http/answers/headers.ts';
import type { RequestReader } from '../../http/request.ts';
import { peekWebBody } from './web-body.ts';

/** `Headers` joins repeated fields with a comma, which these hold even when they are sent once. */
const HAS_COMMAS = /^(user-agent|accept.*|authorization)$/;

export function webReader<Req>(raw: (request: Req) => Request): RequestReader<Req> {
  const header = (request: Req, name: string): string | undefined => raw(request).headers.get(name) ?? undefined;
  return {
    method: (request) => raw(request).method.toUpperCase(),
    target: (request) => raw(request).url,
    header,
    repeats(request, name) {
      const value = header(request, name) ?? '';
      return value.includes(', ') && (!HAS_COMMAS.test(name) || /^(bearer|basic) /i.test(value));
    },
    body: (request, maxBytes) => (raw(request).bodyUsed ? undefined : peekWebBody(raw(request), maxBytes)),
    isGone: (request) => raw(request).signal.aborted,
    peer: () => undefined,
  };
}

/** The response with the quota headers, copied if its own cannot be changed. A refusal from further in keeps its own. */
export function withHeaders(response: Response, admission: Admission): Response {
  const { headers, status } = response;
  if (status < 200 || (status === 429 && headers.has('retry-after'))) return response;
  const fields = Object.entries(mergeHeaders(admission.headers(), false, (name) => headers.get(name)));
  try {
    for (const [name, value] of fields) headers.set(name, value);
    return response;
  } catch {
    const copy = new Response(response.body, response);
    for (const [name, value] of fields) copy.headers.set(name, value);
    return copy;
  }
}

function withDeviceCookie(response: Response, admission: Admission): Response {
  const own = response.headers.getSetCookie();
  const cookies = admission.withCookies(response.status, own);
  if (cookies === own) return response;
  const copy = new Response(response.body, response);
  copy.headers.delete('set-cookie');
  for (const cookie of cookies) copy.headers.append('set-cookie', cookie);
  return copy;
}

/** Runs the handler and finishes the admission. A slot is held until the handler has ended and its body is sent. */
export async function runHandler(
  request: Request,
  admission: Admission,
  handler: () => Response | Promise<Response>,
): Promise<Response> {
  let response: Response;
  try {
    response = await handler();
    // Next.js's proxy may return nothing, to let the request go on.
    response &&= withHeaders(response, admission);
  } catch (error) {
    admission.finish({ status: 500, aborted: request.signal.aborted });
    throw error;
  }
  if (!response) admission.finish({ status: 0, aborted: true });
  if (!response || !admission.needsFinish) return response;
  if (admission.needsHead) response = withDeviceCookie(response, admission);
  const { signal } = request;
  const { status, headers } = response;
  admission.answerBegan(status);
  const finish = (aborted: boolean): void => admission.finish({ status, aborted, header: (name) => headers.get(name) });
  const tap = admission.tapWith((name) => headers.get(name));
  if (!(admission.holdsLease || tap) || signal.aborted || request.method === 'HEAD' || !response.body) {
    finish(signal.aborted);
    return response;
  }
  // With room for a short body, its slot comes back even if the response is dropped unread.
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>(
    {
      transform(chunk, controller) {
        tap?.write(chunk);
        controller.enqueue(chunk);
      },
    },
    undefined,
    { highWaterMark: 2 },
  );
  response.body.pipeTo(writable, { signal }).then(
    () => finish(false),
    () => finish(true),
  );
  return new Response(readable, response);
}
