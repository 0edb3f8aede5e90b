// The one spelling of a credential, so that respelling it earns no fresh quota.
import { percentDecode } from '../common/text.ts';
import type { KeyPart } from '../options/key.ts';

/** Decoders accept base64 with any padding, either alphabet and any spare bits in its last character. */
function canonicalBase64(text: string): string {
  return Buffer.from(text, 'base64').toString('base64url');
}

/** The signature of a JSON Web Token covers the spelling of everything but itself. */
function canonicalToken(token: string): string {
  if (!token.startsWith('eyJ') || token.split('.', 4).length !== 3) return token;
  const signature = token.lastIndexOf('.') + 1;
  return token.slice(0, signature) + canonicalBase64(token.slice(signature));
}

function canonicalCookie(value: string): string {
  return canonicalToken(percentDecode(value.startsWith('"') && value.endsWith('"') ? value.slice(1, -1) : value));
}

/** Many servers take the second word and ignore the rest. */
export function bearerToken(authorization: string | undefined): string | undefined {
  return /^bearer\s+(\S+)/i.exec(authorization ?? '')?.[1];
}

/** A bearer token has the same key whether a rule reads it as `bearer` or as `header:authorization`. */
function canonicalAuthorization(value: string): string {
  const [, scheme, credentials] = /^(\S+)\s+(\S.*)/.exec(value) ?? [];
  if (!scheme) return canonicalToken(value);
  const name = scheme.toLowerCase();
  if (name === 'bearer') return canonicalToken(bearerToken(value)!);
  return `${name} ${name === 'basic' ? canonicalBase64(/^\S+/.exec(credentials)![0]) : credentials}`;
}

/** How a part's values get their one spelling. Undefined if the part is no credential. */
export function canonicalizerOf({ source, field }: KeyPart): ((value: string) => string) | undefined {
  if (source === 'cookie') return canonicalCookie;
  if (source === 'header' && field.endsWith('authorization')) return canonicalAuthorization;
  return source === 'header' || source === 'bearer' ? canonicalToken : undefined;
}

const SECRET_WORD =
  /(?:pass(?:word|wd|phrase|code)|secret|token|credential|apikey)s?\d*\b|\b(?:pass|pwd?|key|code|t?otp|pin|jwt|auth(?:orization)?|session(?:id)?|assertion|signature)\d*\b/i;

/** Whether the part is a field of the body whose name, such as `password` or `apiKey`, says that it is secret. */
export function isSecretField({ source, field }: KeyPart): boolean {
  return source === 'body' && SECRET_WORD.test(field.replace(/_|(?<=[a-z])(?=[A-Z])/g, ' '));
}
