import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { Logger } from 'pino';
import { HttpError } from './http-messages.ts';

/** For a proxy, which has to leave `Authorization` as its client sent it. */
const TOKEN_HEADER = 'x-weirgate-token';

export function makeToken(): string {
  return randomBytes(24).toString('hex');
}

function refuseCaller(): never {
  const detail = `The token is missing or wrong. Send it as 'Authorization: Bearer TOKEN'.`;
  throw new HttpError(401, detail, { code: 'UNAUTHORIZED', headers: { 'www-authenticate': 'Bearer' } });
}

/** A proxy passes this answer on to its client, whose own credentials are not at fault. */
export function proxyRefuser(log: Logger): () => never {
  const detail = `The proxy's X-Weirgate-Token is missing, or is not the rate limiter's check.token.`;
  let hasLogged = false;
  return () => {
    if (!hasLogged) log.error(`${detail} Every request through it is refused.`);
    hasLogged = true;
    throw new HttpError(401, detail, { code: 'UNAUTHORIZED' });
  };
}

/** Returns a guard that throws unless a request carries `token`. Digests are compared, so its length stays hidden. */
export function tokenGuard(token: string, onRefusal = refuseCaller): (request: IncomingMessage) => void {
  const expected = hash('sha256', token, 'buffer');
  return ({ headers }) => {
    const given = headers[TOKEN_HEADER] ?? /^bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1] ?? '';
    if (!timingSafeEqual(hash('sha256', String(given), 'buffer'), expected)) onRefusal();
  };
}
