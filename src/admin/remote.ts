// Runs in the dashboard as well as in the command line, so it uses nothing of Node.
import { type AdminApi, METHODS } from './api.ts';

const TIMEOUT_MS = { GET: 15_000, POST: 120_000 };

/** The server's refusal, or with a `status` of 0 the lack of an answer. */
export class RemoteError extends Error {
  readonly status: number;
  /** That of the `WeirgateError` behind it, if there was one. */
  readonly code: string | undefined;

  constructor(status: number, message: string, code?: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

async function call(
  url: URL,
  method: 'GET' | 'POST',
  headers: Record<string, string>,
  input: object,
): Promise<unknown> {
  const request: RequestInit = {
    method,
    headers: { ...headers, 'content-type': 'application/json' },
    redirect: 'error',
    signal: AbortSignal.timeout(TIMEOUT_MS[method]),
  };
  if (method === 'POST') request.body = JSON.stringify(input);
  else url.search = new URLSearchParams(Object.entries(input).filter(([, value]) => value !== undefined)).toString();

  const response = await fetch(url, request).catch(({ cause }: { cause?: { code?: string; message: string } }) => {
    const why = cause && cause.code !== 'ECONNREFUSED' && cause.message ? ` (${cause.message.trim()})` : '';
    throw new RemoteError(0, `${url.origin} does not answer${why}`);
  });
  const body = (await response.json().catch(() => undefined)) as { detail?: string; code?: string } | undefined;
  if (response.ok && body) return body;
  throw new RemoteError(response.status, body?.detail ?? `${url.origin} is not a weirgate admin listener`, body?.code);
}

/** The API of the admin listener at `base`. Its methods reject with a `RemoteError`. */
export function remoteApi(base: string, token: string, by?: { via: string; user?: string }): AdminApi {
  const named = by && { 'x-weirgate-via': by.via, 'x-weirgate-user': encodeURIComponent(by.user ?? '') };
  const headers = { authorization: `Bearer ${token}`, ...named };
  const operations = Object.entries(METHODS).map(([name, method]) => [
    name,
    // A search may be for a credential, which must not stand in a URL.
    (input: { search?: string } = {}) =>
      call(new URL(`api/${name}`, base), input.search ? 'POST' : method, headers, input),
  ]);
  return Object.fromEntries(operations) as AdminApi;
}
