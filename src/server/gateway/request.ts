import type { IncomingMessage } from 'node:http';
import { HttpError } from '../http-messages.ts';
import { forwardsLeft, VIA_NAME } from './headers.ts';

const ABSOLUTE_TARGET = /^https?:\/\/(?:[^/?#@]*@)?([^/?#@\\]+)([/?].*)?$/i;
const HOST = /^(?:[\w.~%!$&'()*+;=-]*|\[[\da-f:.]+(?:%25[\w.-]+)?\])(?::\d{0,5})?$/i;

/** More of these gateways than this in `Via` can only be a loop. */
const MAX_PASSES = 10;

function checkHost({ rawHeaders, headers: { host = '' } }: IncomingMessage): void {
  let count = 0;
  for (let index = 0; index < rawHeaders.length; index += 2) {
    if (rawHeaders[index].length === 4 && rawHeaders[index].toLowerCase() === 'host') count++;
  }
  if (count > 1 || !HOST.test(host)) throw new HttpError(400, 'The request must have one Host, with a valid name.');
}

/** Refuses what cannot be passed on faithfully. A target in absolute form becomes a path and a `Host`. */
export function normalize(request: IncomingMessage): void {
  const { url = '', method, headers } = request;
  if (!url.startsWith('/') && !(url === '*' && method === 'OPTIONS')) {
    const [, host, rest = ''] = ABSOLUTE_TARGET.exec(url) ?? [];
    if (!host) throw new HttpError(400, 'The request target must be a path.');
    headers.host = host;
    request.url = rest.startsWith('/') ? rest : `/${rest}`;
  }
  checkHost(request);
  const coding = headers['transfer-encoding'];
  if (coding !== undefined && coding.toLowerCase() !== 'chunked') {
    throw new HttpError(501, 'The only transfer coding is chunked.');
  }
  if (headers.via !== undefined && headers.via.split(VIA_NAME).length > MAX_PASSES) {
    throw new HttpError(508, 'The upstream leads back to this gateway.');
  }
}

/** Whether the request asks about the gateway itself: `OPTIONS *`, or one that may go no further. */
export function endsHere(request: IncomingMessage): boolean {
  return request.url === '*' || forwardsLeft(request) === 0;
}
