import { readFile } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { type AdminApi, MAX_IMPORT_BYTES, METHODS } from '../admin/api.ts';
import { operationsOn } from '../admin/operations.ts';
import { digest } from '../common/keys.ts';
import { percentDecode } from '../common/text.ts';
import { actingAs } from '../engine/events/actor.ts';
import type { Actor } from '../engine/events/event.ts';
import { describeRule } from '../policy/description.ts';
import { recordHistory } from '../telemetry/history/recorder.ts';
import type { Context } from './context.ts';
import { HttpError, pathOf, readJson, requireMethod, send, sendJson } from './http-messages.ts';
import type { Handler } from './listener.ts';

const DASHBOARD = new URL('../../dist/dashboard/', import.meta.url);
const FILES = new Map([
  ['/', ['index.html', 'text/html']],
  ['/main.js', ['main.js', 'text/javascript']],
  ['/main.css', ['main.css', 'text/css']],
  ['/icon.svg', ['icon.svg', 'image/svg+xml']],
]);

const HEADERS = new Map([
  [
    'content-security-policy',
    `default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; ` +
      `base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'`,
  ],
  ['cross-origin-resource-policy', 'same-origin'],
  ['x-content-type-options', 'nosniff'],
  ['referrer-policy', 'no-referrer'],
  ['cache-control', 'no-store'],
]);

/** Their subject may be a credential, and so stays out of the URL. */
const READS_BY_POST = ['inspect', 'history'];

const MAX_USER_LENGTH = 100;

/** All callers share one token, so their name and their tool are what they say. Only the address is seen. */
function actorOf({ headers, socket }: IncomingMessage): Actor {
  const via = (['command', 'dashboard'] as const).find((name) => name === headers['x-weirgate-via']) ?? 'api';
  const user = percentDecode(String(headers['x-weirgate-user'] ?? ''))
    .slice(0, MAX_USER_LENGTH)
    .toWellFormed();
  return { via, ...(user !== '' && { user }), address: socket.remoteAddress };
}

function readQuery(request: IncomingMessage): Record<string, unknown> {
  const fields = [...new URLSearchParams(request.url!.slice(pathOf(request).length))];
  const isNumber = (name: string, value: string): boolean => ['offset', 'limit'].includes(name) && /^\d+$/.test(value);
  return Object.fromEntries(fields.map(([name, value]) => [name, isNumber(name, value) ? Number(value) : value]));
}

/**
 * Serves the dashboard's files to anyone, and the API to holders of the token. The token travels in a header and no
 * CORS request is ever granted, so another site can neither send it nor have the browser send it.
 */
export function adminHandler(context: Context, authorize: (request: IncomingMessage) => void): Handler {
  const api = operationsOn(
    context.store.engine,
    () => context.policy?.rules.map(describeRule) ?? [],
    () => context.policy?.trustedProxies ?? [],
  );

  async function call(name: keyof AdminApi, request: IncomingMessage): Promise<object> {
    if (request.method !== 'POST') requireMethod(request, METHODS[name]);
    const maxBytes = name === 'import' ? MAX_IMPORT_BYTES : undefined;
    const input = request.method === 'GET' ? readQuery(request) : await readJson(request, maxBytes);
    const operate = (): Promise<object> => api[name](input as never);
    if (METHODS[name] === 'GET' || READS_BY_POST.includes(name) || input.dryRun === true) return operate();
    const by = actorOf(request);
    const result = await actingAs(by, operate);
    await recordHistory(context.store.engine)?.flush();
    // The subject may be a credential. The result names it as it is stored.
    const subjectDigest = typeof input.subject === 'string' ? digest(input.subject) : undefined;
    context.log.info({ operation: name, subjectDigest, by, result }, 'admin change');
    return result;
  }

  return async (request, response) => {
    response.setHeaders(HEADERS);
    const path = pathOf(request);
    const [file, type] = FILES.get(path) ?? [];
    if (file) {
      requireMethod(request, 'GET', 'HEAD');
      return send(response, 200, `${type}; charset=utf-8`, await readFile(new URL(file, DASHBOARD), 'utf8'));
    }
    if (!/^\/api(\/|$)/.test(path)) throw new HttpError(404, 'The dashboard is at /, and the admin API under /api.');
    authorize(request);
    const name = path.slice('/api/'.length);
    if (!Object.hasOwn(METHODS, name)) {
      const operations = Object.entries(METHODS).map(([known, method]) => `${method} /api/${known}`);
      throw new HttpError(404, `The operations are ${operations.join(', ')}.`);
    }
    sendJson(response, 200, await call(name as keyof AdminApi, request));
  };
}
