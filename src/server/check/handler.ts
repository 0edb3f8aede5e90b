import type { IncomingMessage, ServerResponse } from 'node:http';
import type { CheckConfig } from '../config/schema.ts';
import type { Context } from '../context.ts';
import { HttpError, pathOf, readJson, requireMethod, sendJson } from '../http-messages.ts';
import type { Handler } from '../listener.ts';
import type { Monitor } from '../monitor.ts';
import { proxyRefuser, tokenGuard } from '../token.ts';
import { forwardAuth } from './forward-auth.ts';
import { JsonApi } from './json-api.ts';
import { PROXIES, proxyAt } from './proxies.ts';

type JsonCall = (body: Record<string, unknown>) => Promise<object>;

async function answer(call: JsonCall, request: IncomingMessage, response: ServerResponse): Promise<void> {
  sendJson(response, 200, await call(await readJson(request)));
}

/** Serves forward-auth and the JSON API. */
export function checkHandler(config: CheckConfig, context: Context, monitor: Monitor): Handler {
  const authorize = config.token === undefined ? undefined : tokenGuard(config.token);
  const authorizeProxy = config.token === undefined ? undefined : tokenGuard(config.token, proxyRefuser(context.log));
  const api = new JsonApi(context);
  const calls = new Map<string, JsonCall>([
    ['/v1/take', (body) => api.decide(body, 'take')],
    ['/v1/peek', (body) => api.decide(body, 'peek')],
    ['/v1/settle', (body) => api.useReceipt({ verb: 'settle', body })],
    ['/v1/release', (body) => api.useReceipt({ verb: 'release', body })],
  ]);

  return (request, response) => {
    const path = pathOf(request);
    if (path === '/healthz') return monitor.sendHealth(request, response);
    const proxy = proxyAt(path);
    (proxy ? authorizeProxy : authorize)?.(request);

    if (proxy && config.forwardAuth) return forwardAuth(context.policy!, proxy, request, response);
    if (proxy) throw new HttpError(404, 'Forward-auth is switched off by check.forwardAuth.');

    const call = calls.get(path);
    if (!call) throw new HttpError(404, `The paths are ${[...calls.keys(), ...PROXIES.keys()].join(', ')}.`);
    requireMethod(request, 'POST');
    // Any web page can make a browser post to loopback.
    if (!authorize && request.headers.origin !== undefined) {
      throw new HttpError(403, 'Calls from a browser, which send Origin, need check.token to be set.');
    }
    return answer(call, request, response);
  };
}
