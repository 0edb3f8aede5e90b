import type { ServerResponse } from 'node:http';
import type { HeaderFields } from '../../http/answers/headers.ts';
import type { UpstreamHeaders } from './headers.ts';

const MAX_ORIGINS = 1000;
const MAX_LENGTH = 2000;
const ALLOW_ORIGIN = 'access-control-allow-origin';
const OTHER_NAMES = ['access-control-allow-credentials', 'access-control-expose-headers'];

/** A browser shows a page no answer that lacks CORS headers. The gateway's own get those that the upstream last gave. */
export class CorsMemory {
  /** The least recently given first. */
  private readonly byOrigin = new Map<string, HeaderFields>();
  private forAnyOrigin: HeaderFields | undefined;

  /** An answer that has none changes nothing, as error pages and static files often lack them. */
  learn(origin: string, headers: UpstreamHeaders): void {
    const allowed = headers.get(ALLOW_ORIGIN);
    if (allowed === undefined || origin.length + allowed.length > MAX_LENGTH) return;
    const fields: HeaderFields = { [ALLOW_ORIGIN]: allowed, vary: 'Origin' };
    for (const name of OTHER_NAMES) {
      const value = headers.get(name);
      if (value !== undefined && value.length <= MAX_LENGTH) fields[name] = value;
    }
    this.byOrigin.delete(origin);
    if (allowed === '*') this.forAnyOrigin = fields;
    else this.byOrigin.set(origin, fields);
    if (this.byOrigin.size > MAX_ORIGINS) this.byOrigin.delete(this.byOrigin.keys().next().value!);
  }

  applyTo(response: ServerResponse): void {
    const { origin } = response.req.headers;
    const fields = origin === undefined ? undefined : (this.byOrigin.get(origin) ?? this.forAnyOrigin);
    for (const name in fields) response.setHeader(name, fields[name]);
  }
}
