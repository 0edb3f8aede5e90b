import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import { WeirgateError } from '../common/errors.ts';
import { isRecord } from '../common/values.ts';
import { upTo } from '../common/text.ts';

const MAX_JSON_BYTES = 64 * 1024;

/** A request that cannot be served. The caller is shown the message. */
export class HttpError extends Error {
  override readonly name = 'HttpError';
  readonly status: number;
  readonly code: string | undefined;
  readonly headers: Record<string, string>;

  constructor(status: number, detail: string, extras: { code?: string; headers?: Record<string, string> } = {}) {
    super(detail);
    this.status = status;
    this.code = extras.code;
    this.headers = extras.headers ?? {};
  }
}

/** Undefined for an error that the caller did not cause and should not see. */
export function toHttpError(error: unknown): HttpError | undefined {
  if (!(error instanceof WeirgateError)) return error instanceof HttpError ? error : undefined;
  const { code, message } = error;
  const isConflict = code === 'LIST_FULL' || code === 'ENTRY_CHANGED';
  return new HttpError(code.startsWith('STORE_') ? 503 : isConflict ? 409 : 400, message, { code });
}

export function requireMethod({ method = '' }: IncomingMessage, ...allowed: string[]): void {
  if (!allowed.includes(method))
    throw new HttpError(405, `Use ${allowed[0]}.`, { headers: { allow: allowed.join(', ') } });
}

/** The request's target without its query. */
export function pathOf({ url = '' }: IncomingMessage): string {
  return upTo(url, '?');
}

export function hasBody({ headers }: IncomingMessage): boolean {
  return headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > 0;
}

function readBody(request: IncomingMessage, maxBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const refuse = (): void =>
      reject(new HttpError(413, `The body may have at most ${maxBytes.toLocaleString('en-US')} bytes.`));
    if (Number(request.headers['content-length']) > maxBytes) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      if (size <= maxBytes && (size += chunk.length) > maxBytes) refuse();
      if (size <= maxBytes) chunks.push(chunk);
    });
    request.on('end', () => resolve(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)));
    request.on('error', () => reject(new HttpError(400, 'The body was cut short.')));
  });
}

export function readJson(request: IncomingMessage, maxBytes = MAX_JSON_BYTES): Promise<Record<string, unknown>> {
  return readBody(request, maxBytes).then(parseObject);
}

function parseObject(body: Buffer): Record<string, unknown> {
  let value: unknown;
  try {
    value = JSON.parse(body.toString());
  } catch (error) {
    throw new HttpError(400, `The body is not JSON: ${(error as Error).message}`, { code: 'INVALID_JSON' });
  }
  if (isRecord(value)) return value;
  throw new HttpError(400, 'The body must be a JSON object.', { code: 'INVALID_JSON' });
}

export function send(response: ServerResponse, status: number, type: string, body: string): void {
  response.writeHead(status, ['content-type', type, 'content-length', String(Buffer.byteLength(body))]);
  response.write(body);
  endInOneWrite(response);
}

/** Node's `end` adds an empty write to anything still buffered, and the two together cost more than one. */
export function endInOneWrite(response: ServerResponse): void {
  response.socket?.uncork();
  response.end();
}

export function sendJson(response: ServerResponse, status: number, value: unknown): void {
  send(response, status, 'application/json', JSON.stringify(value));
}

export function sendProblem(response: ServerResponse, { status, message, code, headers }: HttpError): void {
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
  const problem = { title: STATUS_CODES[status], status, detail: message, code };
  send(response, status, 'application/problem+json', JSON.stringify(problem));
}
