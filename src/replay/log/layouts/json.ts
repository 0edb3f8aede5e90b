import { isRecord } from '../../../common/values.ts';
import { capitalised, CLOUDFRONT_FIELDS, type Fields, NGINX_FIELDS, responseHeader } from './fields.ts';

export type Json = Record<string, unknown>;

/** One kind of JSON log. A dot in the name of a field leads into an object. */
export interface JsonLayout {
  /** Goes by the keys, which no client chooses. */
  readonly fits: (record: Json) => boolean;
  /** False for the server's other messages about a request, which would count it twice. */
  readonly isAccessEntry?: (record: Json) => boolean;
  readonly fields: Fields;
  /** Exports come newest first, or in no order. */
  readonly isUnordered?: boolean;
  /** The status follows on a line of its own. */
  readonly awaitsResponse?: boolean;
}

/** For a server that logs an object of request headers and one of response headers. */
function headerSets(request: string, response: string, hosts: readonly string[]): Pick<Fields, 'header' | 'headerSet'> {
  const setOf = (name: string): string => (responseHeader(name) ? response : request);
  return {
    header: (name) => (name === 'host' ? hosts : [`${setOf(name)}.${responseHeader(name) ?? name}`]),
    headerSet: (name) => (name === 'host' ? undefined : setOf(name)),
  };
}

const CADDY: JsonLayout = {
  fits: ({ request }) => isRecord(request),
  isAccessEntry: ({ logger }) => typeof logger !== 'string' || logger.startsWith('http.log.access'),
  fields: {
    client: ['request.client_ip', 'request.remote_ip', 'request.remote_addr'],
    time: ['ts', ...NGINX_FIELDS.time],
    method: ['request.method'],
    target: ['request.uri'],
    status: ['status'],
    ...headerSets('request.headers', 'resp_headers', ['request.host']),
    isOptIn: (name) => ['authorization', 'proxy-authorization', 'cookie'].includes(name),
    abortedStatus: 0,
  },
};

const PINO_FIELDS: Fields = {
  client: ['req.remoteAddress', 'req.ip'],
  time: NGINX_FIELDS.time,
  method: ['req.method'],
  target: ['req.url'],
  status: ['res.statusCode'],
  ...headerSets('req.headers', 'res.headers', [
    'req.headers.host',
    'req.headers.:authority',
    'req.host',
    'req.hostname',
  ]),
};

const FASTIFY: JsonLayout = {
  fits: ({ req, msg, message }) => isRecord(req) && !('id' in req) && (msg ?? message) === 'incoming request',
  fields: PINO_FIELDS,
  awaitsResponse: true,
};

const PINO_HTTP: JsonLayout = {
  fits: ({ req }) => isRecord(req) && ('remoteAddress' in req || 'ip' in req),
  // Fastify's report of an error has `req` and `res` too, but neither of these.
  isAccessEntry: ({ req, res, responseTime }) => isRecord(res) && (responseTime !== undefined || 'id' in (req as Json)),
  fields: PINO_FIELDS,
};

const TRAEFIK: JsonLayout = {
  fits: (record) => 'RequestMethod' in record,
  fields: {
    client: ['ClientAddr', 'ClientHost'],
    forwardedOrPeer: ['ClientHost'],
    time: ['StartUTC', 'StartLocal', 'time'],
    method: ['RequestMethod'],
    target: ['RequestPath'],
    status: ['DownstreamStatus'],
    header(name) {
      const response = responseHeader(name);
      if (response) return [`downstream_${capitalised(response)}`, `origin_${capitalised(response)}`];
      return name === 'host' ? ['RequestHost', 'RequestAddr'] : [`request_${capitalised(name)}`];
    },
    isOptIn: () => true,
  },
};

const GOOGLE_HEADERS = new Map([
  ['user-agent', ['httpRequest.userAgent']],
  ['referer', ['httpRequest.referer']],
]);

const GOOGLE_CLOUD: JsonLayout = {
  fits: ({ httpRequest }) => isRecord(httpRequest) && 'remoteIp' in httpRequest,
  fields: {
    client: ['httpRequest.remoteIp'],
    time: ['timestamp', 'time'],
    method: ['httpRequest.requestMethod'],
    target: ['httpRequest.requestUrl'],
    status: ['httpRequest.status'],
    header: (name) => GOOGLE_HEADERS.get(name) ?? [],
    headerSet: (name) => (GOOGLE_HEADERS.has(name) ? 'httpRequest' : undefined),
    hasHostInTarget: true,
  },
  isUnordered: true,
};

const CLOUDFRONT: JsonLayout = { fits: (record) => 'cs-method' in record, fields: CLOUDFRONT_FIELDS };

const ENVOY: JsonLayout = {
  fits: (record) => 'response_flags' in record,
  fields: { ...NGINX_FIELDS, abortedStatus: 0 },
};

const FLAT: JsonLayout = { fits: (record) => NGINX_FIELDS.client.some((name) => name in record), fields: NGINX_FIELDS };

/** The first that fits a record reads it. */
export const JSON_LAYOUTS = [CADDY, FASTIFY, PINO_HTTP, TRAEFIK, GOOGLE_CLOUD, CLOUDFRONT, ENVOY, FLAT];
