// A token says that one device has logged in to one account. It names neither, and only a secret's holder can make one.
import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { DAY_MS } from '../../options/duration.ts';
import { DEVICE_LIFETIME_MS, type DeviceSecrets } from './secrets.ts';

/** The device's id, the day of the login, and signatures for the account as it was typed and in lower case. */
export const TOKEN = /([\w-]{12})\.(\d{1,6})\.([\w-]{22})\.([\w-]{22})/g;

/** What a token is good for. */
export interface Grant {
  readonly account: string;
  /** The login's method and path. A success elsewhere, such as of asking for a new password, proves nothing there. */
  readonly place: string;
}

export interface DeviceToken {
  readonly text: string;
  readonly device: string;
}

function signature(
  secret: string,
  device: string,
  day: string,
  { account, place }: Grant,
  form: 'exact' | 'any case',
): string {
  const signed = [device, day, place, form, form === 'exact' ? account : account.toLowerCase()];
  return createHmac('sha256', secret).update(JSON.stringify(signed)).digest('base64url').slice(0, 22);
}

export function issueToken(secrets: DeviceSecrets, grant: Grant, now: number, known?: DeviceToken): string {
  const [secret] = secrets.all;
  const device = known?.device ?? randomBytes(9).toString('base64url');
  const day = String(Math.floor(now / DAY_MS));
  const signatures = (['exact', 'any case'] as const).map((form) => signature(secret, device, day, grant, form));
  return [device, day, ...signatures].join('.');
}

/**
 * Finds the one of `tokens` that is for this account. Accents and width always count: a look-alike may be another
 * account, whose owner could otherwise log in again and again for fresh counters.
 */
export function findToken(
  tokens: readonly RegExpExecArray[],
  secrets: DeviceSecrets,
  grant: Grant,
  ignoresCase: boolean,
  now: number,
): DeviceToken | undefined {
  for (const [text, device, day, exact, anyCase] of tokens) {
    if (now - Number(day) * DAY_MS > DEVICE_LIFETIME_MS + DAY_MS) continue;
    for (const secret of secrets.all) {
      const expected = signature(secret, device, day, grant, ignoresCase ? 'any case' : 'exact');
      if (timingSafeEqual(Buffer.from(expected), Buffer.from(ignoresCase ? anyCase : exact))) return { text, device };
    }
  }
  return undefined;
}
