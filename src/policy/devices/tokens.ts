// A token says that a browser has logged in to one account. It does not name it, and only a secret's holder can make one.
import { createHmac, randomInt, timingSafeEqual } from 'node:crypto';
import { digest } from '../../common/keys.ts';
import { DAY_MS } from '../../options/duration.ts';
import { DEVICE_LIFETIME_MS, type DeviceSecrets } from './secrets.ts';

/** The device's number, the day of the login, and signatures for the account as it was typed and in lower case. */
export const TOKEN = /\b(\d{1,2})\.(\d{1,6})\.([\w-]{22})\.([\w-]{22})/g;

/** An account has this many counters for its devices. So even someone who could get tokens at will gains only so much. */
const DEVICES = 16;
let lastDevice = randomInt(DEVICES);

/** What a token is good for. */
export interface Grant {
  /** Exactly as the client sent it. */
  readonly account: string;
  /**
   * A digest of the login's host, method and path. A success elsewhere, such as of asking for a new password, proves
   * nothing there.
   */
  readonly place: string;
}

type Spelling = 'exact' | 'any case';

export const spellingUnder = ({ fold }: { fold?: boolean }): Spelling => (fold ? 'any case' : 'exact');

export interface DeviceToken {
  readonly text: string;
  readonly device: string;
  /** Names the device's counter. */
  readonly key: string;
}

/** Only ASCII is made alike. A look-alike may be another account, whose owner would then have a token for this one. */
export function inAnyCase(account: string): string {
  return /[^ ](.*[^ ])?/s.exec(account)?.[0].replace(/[A-Z]/g, (letter) => letter.toLowerCase()) ?? '';
}

function grantText({ account, place }: Grant, spelling: Spelling): string {
  return JSON.stringify([place, spelling, spelling === 'exact' ? account : inAnyCase(account)]);
}

/** Names a device's counter. Each place has its own, so that a token from one cannot spend the guesses at another. */
export function deviceKey(device: string, grant: Grant, spelling: Spelling): string {
  return digest(`${device}.${grantText(grant, spelling)}`);
}

function signature(secret: string, device: string, day: string, granted: string): string {
  return createHmac('sha256', secret).update(`${device}.${day}.${granted}`).digest('base64url').slice(0, 22);
}

export function issueToken(secrets: DeviceSecrets, grant: Grant, now: number, known?: DeviceToken): string {
  const [secret] = secrets.all;
  const device = known?.device ?? String((lastDevice = (lastDevice + 1) % DEVICES));
  const day = String(Math.floor(now / DAY_MS));
  const sign = (spelling: Spelling): string => signature(secret, device, day, digest(grantText(grant, spelling)));
  return [device, day, sign('exact'), sign('any case')].join('.');
}

/** Finds the one of `tokens` that is good for the grant. */
export function findToken(
  tokens: readonly RegExpExecArray[],
  secrets: DeviceSecrets,
  grant: Grant,
  spelling: Spelling,
  now: number,
): DeviceToken | undefined {
  const granted = tokens.length > 0 ? digest(grantText(grant, spelling)) : '';
  for (const [text, device, day, exact, anyCase] of tokens) {
    if (now - Number(day) * DAY_MS > DEVICE_LIFETIME_MS + DAY_MS) continue;
    const shown = Buffer.from(spelling === 'exact' ? exact : anyCase);
    const isSound = (secret: string): boolean =>
      timingSafeEqual(Buffer.from(signature(secret, device, day, granted)), shown);
    if ([...secrets.all].some(isSound)) return { text, device, key: deviceKey(device, grant, spelling) };
  }
  return undefined;
}
