import { createPublicKey, createSecretKey, type KeyObject } from 'node:crypto';
import * as s from './schema.ts';
import { invalidOption } from '../common/errors.ts';
import { isRecord } from '../common/values.ts';
import { DAY_MS, type Duration, durationSchema } from './duration.ts';
import { hasCredentials, parseHttpUrl } from './url.ts';

/** Give one of `jwks`, `publicKey` and `secret`. */
export interface JwtOptions {
  /** The URL of the issuer's key set. */
  jwks?: string;
  /** In PEM. */
  publicKey?: string;
  /** For HS256, HS384 and HS512. */
  secret?: string;
  issuer?: string | readonly string[];
  audience?: string | readonly string[];
  /** Default: all that the key is good for. */
  algorithms?: string | readonly string[];
  /** How far the issuer's clock may be off. Default: `'5s'`. */
  clockTolerance?: Duration;
}

const WITH_SECRET = ['HS256', 'HS384', 'HS512'];
const WITH_PUBLIC_KEY = [
  ...['RS', 'PS', 'ES'].flatMap((family) => [256, 384, 512].map((bits) => family + bits)),
  'EdDSA',
  'Ed25519',
];

function readJwksUrl(value: unknown): string {
  const url = parseHttpUrl(value);
  if (url && !hasCredentials(url)) return url.href;
  throw invalidOption('expected a URL with no credentials, such as https://id.example.com/.well-known/jwks.json');
}

/** No message shows the value. A variable may have its line breaks as `\n`. */
function readPublicKey(value: unknown): KeyObject {
  try {
    return createPublicKey((value as string).replaceAll('\\n', '\n'));
  } catch {
    throw invalidOption('expected a public key or a certificate in PEM, which starts with -----BEGIN');
  }
}

function readSecret(value: unknown): KeyObject {
  if (typeof value !== 'string' || value === '') throw invalidOption('expected text');
  if (value.includes('-----BEGIN'))
    throw invalidOption('this is a PEM key, with which anyone could sign. Give it as publicKey.');
  return createSecretKey(value, 'utf8');
}

const entries = {
  jwks: s.option(`The URL of the issuer's key set.`, s.parsed(readJwksUrl)),
  publicKey: s.option('A public key in PEM.', s.parsed(readPublicKey)),
  secret: s.option('A shared secret.', s.parsed(readSecret)),
  issuer: s.option('The iss that a token must have.', s.oneOrMore(s.text(2000))),
  audience: s.option('The aud that a token must have.', s.oneOrMore(s.text(2000))),
  algorithms: s.option(
    'Default: all that the key is good for.',
    s.oneOrMore(s.choice([...WITH_SECRET, ...WITH_PUBLIC_KEY]), s.COMMAS),
  ),
  clockTolerance: s.option(`How far the issuer's clock may be off.`, durationSchema(0, DAY_MS), '5s'),
};

const algorithmsFor = (secret: unknown): string[] => (secret ? WITH_SECRET : WITH_PUBLIC_KEY);

function checkKey({ algorithms = [] }: s.Fields<typeof entries>, { jwks, publicKey, secret }: s.Written): void {
  if ([jwks, publicKey, secret].filter((given) => given !== undefined).length !== 1)
    throw invalidOption('give exactly one of jwks, publicKey and secret');
  const unfit = algorithms.find((name) => !algorithmsFor(secret).includes(name));
  if (unfit) throw invalidOption(`${unfit} does not go with this kind of key`, 'algorithms');
}

export const jwtSchema = s.converted(s.objectOf(entries, undefined, [['algorithms'], checkKey]), (jwt) => {
  const { jwks, publicKey, secret, issuer, audience, algorithms = algorithmsFor(secret), clockTolerance } = jwt;
  return { key: (jwks ?? publicKey ?? secret)!, issuer, audience, algorithms, toleranceMs: clockTolerance };
});

export type JwtDefinition = s.Output<typeof jwtSchema>;

function readsClaim({ key, plan, distinct, knownDevices, overload, rules }: s.Written): boolean {
  const isClaim = (part: unknown): boolean => typeof part === 'string' && part.startsWith('jwt:');
  return (
    [key, plan, distinct, knownDevices].flat().some(isClaim) ||
    [overload, rules].flat().filter(isRecord).some(readsClaim)
  );
}

/** Throws if options that have no `jwt` read a claim. */
export function checkClaimsAreVerified(_: unknown, written: s.Written): void {
  if (written.jwt !== undefined || !readsClaim(written)) return;
  const fix = `Give the policy jwt: { jwks: URL, issuer, audience }, or a publicKey or a secret in place of jwks.`;
  throw invalidOption(`a claim is believed only from a token that has been verified. ${fix}`, 'jwt');
}
