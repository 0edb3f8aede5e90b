import type { IncomingMessage } from 'node:http';
import { LOST_PEER, type RequestReader } from '../../http/request.ts';
import { UNIX_PEER } from '../../options/addresses.ts';

/** As much of Node's request as a policy reads. */
export type NodeRequest = Pick<IncomingMessage, 'method' | 'url' | 'headers' | 'rawHeaders' | 'socket'> & {
  originalUrl?: string;
};

/** A reader for any request that wraps one of Node's. */
export function readerOver<Req>(raw: (request: Req) => NodeRequest): Required<RequestReader<Req>> {
  return {
    method: (request) => raw(request).method ?? 'GET',
    target: (request) => raw(request).originalUrl ?? raw(request).url ?? '/',
    innerTarget: (request) => raw(request).url,
    header(request, name) {
      const { headers } = raw(request);
      const value = headers[name] ?? (name === 'host' ? headers[':authority'] : undefined);
      return typeof value === 'string' ? value : Array.isArray(value) ? value.join(', ') : numeral(value);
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
    peer(request) {
      const { socket } = raw(request);
      if (!socket) return undefined;
      return socket.remoteAddress ?? (socket.destroyed || socket.localPort !== undefined ? LOST_PEER : UNIX_PEER);
    },
  };
}

function isSameName(sent: string, name: string): boolean {
  const lower = sent.toLowerCase();
  if (!lower.includes('_') && !name.includes('_')) return lower === name;
  return lower.replaceAll('_', '-') === name.replaceAll('_', '-');
}

/** Earlier middleware may have put a number among the headers. */
function numeral(value: unknown): string | undefined {
  return typeof value === 'number' ? String(value) : undefined;
}

export const nodeReader = readerOver((request: NodeRequest) => request);
