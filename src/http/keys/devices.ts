// `knownDevices`: the cookie with which a browser shows that it has logged in to an account.
import { digest } from '../../common/keys.ts';
import { notePlace } from '../../policy/devices/places.ts';
import { DEVICE_LIFETIME_MS, DeviceSecrets } from '../../policy/devices/secrets.ts';
import { type DeviceToken, findToken, issueToken, spellingUnder, TOKEN } from '../../policy/devices/tokens.ts';
import type { Login, PolicyRule } from '../../policy/rule.ts';
import { hostsOf } from '../matching/hosts.ts';
import { overridesWithForm, statedOverrides } from '../matching/methods.ts';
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

const CLEARS_COOKIE = /^[^=]*=\s*(;|$)|;\s*max-age=\s*(0|-)|;\s*expires=[^;]*1970/i;

/** A redirect may as well lead back to the form, so it is a login only if it sets a cookie, as a session does. */
function isLoggedIn(rule: PolicyRule, status: number, cookies: readonly string[]): boolean {
  if (rule.definition.countStatuses!.has(status)) return false;
  const isRedirect = status === 302 || status === 303;
  return isRedirect ? cookies.some((cookie) => !CLEARS_COOKIE.test(cookie)) : status >= 200 && status < 300;
}

/** A POST that stands for another method may reach another handler, such as the one that shows the form. */
async function placeOf({ request, reader }: RequestContext<unknown>): Promise<string> {
  const overrides = (await overridesWithForm(request, reader)) ?? statedOverrides(request, reader);
  const hosts = [...new Set(hostsOf(request, reader))];
  const place = JSON.stringify([
    hosts,
    reader.method(request),
    overrides.methods,
    overrides.hasUnreadForm,
    pathOf(reader.target(request)),
  ]);
  return digest(place);
}

/** Reads whether the request's browser has logged in to `account` before. */
export async function readLogin(rule: PolicyRule, context: RequestContext<unknown>, account: string): Promise<Login> {
  const { request, reader, engine } = context;
  const secrets = DeviceSecrets.of(engine);
  const grant = { account, place: await (context.loginPlace ??= placeOf(context)) };
  const shown = tokensIn(reader.header(request, 'cookie') ?? '');
  const find = (): DeviceToken | undefined =>
    findToken(shown, secrets, grant, spellingUnder(rule.definition), engine.now());
  await secrets.prepare();
  // A token that fits no secret may come from a process whose secret is new.
  const known = find() ?? (shown.length > 0 ? await (context.secretsSync ??= secrets.sync()).then(find) : undefined);
  if (known) notePlace(engine, known.device, grant);

  function withCookie(cookies: readonly string[]): readonly string[] {
    // Another rule may have set the cookie already.
    const earlier = cookies.find((cookie) => cookie.startsWith(`${NAME}=`));
    const tokens = earlier ? tokensIn(earlier) : shown;
    const replaced = findToken(tokens, secrets, grant, 'exact', engine.now());
    const others = tokens.map(([text]) => text).filter((text) => text !== replaced?.text);
    const value = [issueToken(secrets, grant, engine.now(), replaced), ...others].slice(0, MAX_TOKENS).join('~');
    return [...cookies.filter((cookie) => cookie !== earlier), `${NAME}=${value}; ${attributesFor(context)}`];
  }

  return { device: known?.key, hasSucceeded: (status, cookies) => isLoggedIn(rule, status, cookies), withCookie };
}
