import type { IncomingMessage } from 'node:http';
import { type Body, LOST_PEER, type RequestReader } from '../../http/request.ts';
import { UNIX_PEER } from '../../options/addresses.ts';
import { peekBody } from './node-body.ts';

/** As much of Node's request as a policy reads. */
export type NodeRequest = Pick<IncomingMessage, 'method' | 'url' | 'headers' | 'rawHeaders' | 'socket'> & {
  originalUrl?: string;
};

/** A reader for any request that wraps one of Node's. `parsedBody` is where the framework puts a body that it has read. */
export function readerOver<Req>(
  raw: (request: Req) => NodeRequest,
  parsedBody = (request: Req): unknown => (request as { body?: unknown }).body,
): Required<RequestReader<Req>> {
  return {
    method: (request) => raw(request).method ?? 'GET',
    target: (request) => raw(request).originalUrl ?? raw(request).url ?? '/',
    innerTarget: (request) => raw(request).url,
    header(request, name) {
      const { headers } = raw(request);
      const value = headers[name] ?? (name === 'host' ? headers[':authority'] : undefined);
      return typeof value === 'string' ? value : Array.isArray(value) ? value.join(', ') : numberAsText(value);
    },
    // CGI-style servers read `X_Api_Key` as `X-Api-Key`.
    repeats(request, name) {
      // Serverless shims and test doubles may have no raw headers.
      const rawHeaders = (raw(request).rawHeaders as string[] | undefined) ?? [];
      let count = 0;
      for (let index = 0; index < rawHeaders.length; index += 2) {
        const sent = rawHeaders[index];
        if (sent.length === name.length && (sent === name || isSameName(sent, name))) count++;
      }
      return count > 1;
    },
    body(request, maxBytes) {
      const stream = raw(request) as IncomingMessage;
      if (stream.readable && !stream.readableFlowing) return peekBody(stream, maxBytes);
      return bodyFrom(parsedBody(request));
    },
    isGone: (request) => raw(request).socket?.destroyed ?? false,
    peer(request) {
      const { socket } = raw(request);
      if (!socket) return undefined;
      return socket.remoteAddress ?? (socket.destroyed || socket.localPort !== undefined ? LOST_PEER : UNIX_PEER);
    },
  };
}

function bodyFrom(parsed: unknown): Body | undefined {
  if (typeof parsed === 'string' || Buffer.isBuffer(parsed))
    return { bytes: Buffer.from(parsed), isWhole: true, isDecoded: true };
  return parsed === undefined ? undefined : { parsed };
}

function isSameName(sent: string, name: string): boolean {
  const lower = sent.toLowerCase();
  if (!lower.includes('_') && !name.includes('_')) return lower === name;
  return lower.replaceAll('_', '-') === name.replaceAll('_', '-');
}

/** Earlier middleware may have put a number among the headers. */
function numberAsText(value: unknown): string | undefined {
  return typeof value === 'number' ? String(value) : undefined;
}

export const nodeReader = readerOver((request: NodeRequest) => request);
