import { STATUS_CODES } from 'node:http';
import type { PolicyRefusalReason } from '../../policy/decision.ts';
import type { Problem } from '../options.ts';
import { toSeconds } from './headers.ts';

const TYPES = 'https://iana.org/assignments/http-problem-types#';

const STATUSES: Record<PolicyRefusalReason, number> = {
  limited: 429,
  'too-costly': 429,
  banned: 403,
  denied: 403,
  'missing-key': 400,
  'ambiguous-key': 400,
  'ambiguous-path': 400,
  'invalid-token': 401,
  'unverifiable-token': 503,
  'unreadable-body': 400,
  'body-too-large': 413,
  unavailable: 503,
  overloaded: 503,
};

const PLACES: Record<string, string> = {
  header: 'header',
  query: 'query parameter',
  cookie: 'cookie',
  param: 'path parameter',
  body: 'field',
  jwt: 'bearer token with the claim',
};
const PARTS: Record<string, string> = {
  ip: 'a known client address',
  network: 'a known client address',
  bearer: 'a bearer token',
};

function describeKey(parts: readonly string[]): string {
  const described = parts.map((part) => {
    const [, place, name] = /^(\w+):(.+)/.exec(part) ?? [];
    return place
      ? `${place === 'jwt' ? 'a' : 'the'} ${PLACES[place]} ${name}`
      : (PARTS[part] ?? 'something that identifies the client');
  });
  return described.join(' and ');
}

export function needsBearerToken(keyPart: string): boolean {
  return keyPart === 'bearer' || keyPart.startsWith('jwt:');
}

export function statusFor(reason: PolicyRefusalReason, keyParts: readonly string[]): number {
  const lacksToken = reason === 'missing-key' && keyParts.some(needsBearerToken);
  return lacksToken ? 401 : STATUSES[reason];
}

/** Nothing that the client sent, and nothing that the store said, goes into a problem. */
export function problemFor(
  reason: PolicyRefusalReason,
  retryAfterMs: number,
  violated: string[],
  keyParts: readonly string[],
): Problem {
  const status = statusFor(reason, keyParts);
  const retry = retryAfterMs === Infinity ? '' : ` Try again in ${toSeconds(retryAfterMs)} s.`;
  const plain = (detail: string): Problem => ({ type: 'about:blank', title: STATUS_CODES[status]!, status, detail });
  const typed = (type: string, detail: string): Problem => ({
    ...plain(detail),
    type: TYPES + type,
    'violated-policies': violated,
  });
  switch (reason) {
    case 'limited':
      return typed('quota-exceeded', `The rate limit is used up.${retry}`);
    case 'too-costly':
      return typed('quota-exceeded', 'This request costs more than the whole limit, so waiting will not help.');
    case 'unavailable':
      return typed('temporary-reduced-capacity', `Rate limits cannot be checked at the moment.${retry}`);
    case 'overloaded':
      return typed('temporary-reduced-capacity', `The service is overloaded.${retry}`);
    case 'banned':
    case 'denied':
      return plain(`This client is blocked.${retry}`);
    case 'missing-key':
      return plain(`This request needs ${describeKey(keyParts)}.`);
    case 'invalid-token':
      return plain('The bearer token is not valid.');
    case 'unverifiable-token':
      return plain(`Tokens cannot be verified at the moment.${retry}`);
    case 'unreadable-body':
      return plain('The body cannot be read. Send it whole, as JSON or a form in UTF-8.');
    case 'body-too-large':
      return plain('The body is too large.');
    case 'ambiguous-path':
      return plain('The path can be read in too many ways. Send it in its plain form.');
    case 'ambiguous-key':
      return plain(`This request must give ${describeKey(keyParts)} once, with one value.`);
  }
}
