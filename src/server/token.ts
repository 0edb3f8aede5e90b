import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { HttpError } from './exchange.ts';

/** For a proxy, which has to leave `Authorization` as its client sent it. */
const TOKEN_HEADER = 'x-weirgate-token';

export function makeToken(): string {
  return randomBytes(24).toString('hex');
}

/** Returns a guard that throws unless a request carries `token`. Digests are compared, so its length stays hidden. */
export function tokenGuard(token: string): (request: IncomingMessage) => void {
  const expected = hash('sha256', token, 'buffer');
  return ({ headers }) => {
    const given = headers[TOKEN_HEADER] ?? /^bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1] ?? '';
    if (timingSafeEqual(hash('sha256', String(given), 'buffer'), expected)) return;
    const detail = `The token is missing or wrong. Send it as 'Authorization: Bearer TOKEN'.`;
    throw new HttpError(401, detail, { code: 'UNAUTHORIZED', headers: { 'www-authenticate': 'Bearer' } });
  };
}
