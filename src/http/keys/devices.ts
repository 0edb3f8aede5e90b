// `knownDevices`: the cookie with which a browser shows that it has logged in to an account.
import { after, type MaybePromise } from '../../common/maybe-promise.ts';
import { DEVICE_LIFETIME_MS, DeviceSecrets } from '../../policy/devices/secrets.ts';
import { findToken, issueToken, TOKEN } from '../../policy/devices/tokens.ts';
import type { Login, PolicyRule } from '../../policy/rule.ts';
import { pathOf } from '../matching/target.ts';
import type { RequestContext } from './context.ts';

const NAME = 'weirgate-device';
const COOKIE = new RegExp(`(?:^|;)\\s*${NAME}=([^;]*)`, 'g');

/** A browser is known for this many accounts, those that it used last. */
const MAX_TOKENS = 8;

function tokensIn(cookies: string): RegExpExecArray[] {
  const values = Array.from(cookies.matchAll(COOKIE), ([, value]) => value).join(' ');
  return [...values.slice(0, 2000).matchAll(TOKEN)].slice(0, MAX_TOKENS);
}

/** A browser drops a `Secure` cookie from a plain page, and sends only `SameSite=None` to another site's API. */
function attributesFor({ request, reader }: RequestContext<unknown>): string {
  const lasting = `Path=/; Max-Age=${DEVICE_LIFETIME_MS / 1000}; HttpOnly`;
  if (reader.header(request, 'sec-fetch-site') === 'cross-site')
    return `${lasting}; SameSite=None; Secure; Partitioned`;
  return `${lasting}; SameSite=Lax${reader.header(request, 'origin')?.startsWith('http:') ? '' : '; Secure'}`;
}

/** A redirect may as well lead back to the form, so it is a login only if it sets a cookie, as a session does. */
function isLoggedIn(rule: PolicyRule, status: number, cookies: readonly string[]): boolean {
  if (rule.definition.countStatuses!.has(status)) return false;
  return (status >= 200 && status < 300) || ((status === 302 || status === 303) && cookies.length > 0);
}

/** Reads whether the request's browser has logged in to `account` before. */
export function readLogin(rule: PolicyRule, context: RequestContext<unknown>, account: string): MaybePromise<Login> {
  const { request, reader, engine } = context;
  const secrets = DeviceSecrets.of(engine);
  const grant = { account, place: `${reader.method(request)} ${pathOf(reader.target(request))}` };
  const shown = tokensIn(reader.header(request, 'cookie') ?? '');
  const find = (tokens = shown, ignoresCase = rule.definition.fold): ReturnType<typeof findToken> =>
    findToken(tokens, secrets, grant, ignoresCase, engine.now());
  // A token that fits no secret may come from a process whose secret is new.
  const known = after(
    secrets.prepare(),
    () => find() ?? (shown.length > 0 ? secrets.sync().then(() => find()) : undefined),
  );

  function withCookie(status: number, cookies: readonly string[]): readonly string[] {
    if (!isLoggedIn(rule, status, cookies)) return cookies;
    // Another rule may have set the cookie already.
    const earlier = cookies.find((cookie) => cookie.startsWith(`${NAME}=`));
    const tokens = earlier ? tokensIn(earlier) : shown;
    const replaced = find(tokens, false);
    const others = tokens.map(([text]) => text).filter((text) => text !== replaced?.text);
    const value = [issueToken(secrets, grant, engine.now(), replaced), ...others].slice(0, MAX_TOKENS).join('~');
    return [...cookies.filter((cookie) => cookie !== earlier), `${NAME}=${value}; ${attributesFor(context)}`];
  }

  return after(known, (token) => ({ device: token?.device, withCookie }));
}
