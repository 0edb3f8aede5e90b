import { formatDuration } from './duration.ts';

function positive(...candidates: unknown[]): number | undefined {
  return candidates.find((value): value is number => Number.isInteger(value) && (value as number) > 0);
}

/** Turns the options of other limiters into weirgate's, with the user's own numbers. */
export function limiterHints(written: Record<string, unknown>): Record<string, string> {
  const { max, limit, points, windowMs, timeWindow, duration } = written;
  const ms = positive(windowMs, timeWindow, typeof duration === 'number' ? duration * 1000 : undefined) ?? 60_000;
  const window = typeof timeWindow === 'string' ? timeWindow.slice(0, 30) : formatDuration(ms);
  const rate = `Give the count and the window together, as limit: '${positive(max, limit, points) ?? 100}/${window}'.`;
  return {
    ...Object.fromEntries(['windowMs', 'max', 'timeWindow', 'points', 'duration'].map((field) => [field, rate])),
    ...Object.fromEntries(
      ['rate', 'algorithm', 'burst', 'timeZone'].map((field) => [
        field,
        `It belongs inside the limit, as in limit: { rate: '100/1m', algorithm: 'token-bucket' }.`,
      ]),
    ),
    keyPrefix: `Use name.`,
    storeClient: `Use store: redisStore({ url }), from 'weirgate/redis'.`,
    blockDuration: `Use ban: { after: 1, within: '1m', for: '10m' }.`,
  };
}

const MIDDLEWARE_HINTS: [fields: string[], hint: string][] = [
  [['keyGenerator', 'getTracker'], `Use key, such as key: 'header:X-Api-Key' or key: (request) => request.user.id.`],
  [['standardHeaders', 'legacyHeaders', 'enableDraftSpec'], `Use headers: 'ietf', 'draft-6', 'x-ratelimit' or 'none'.`],
  [['message', 'errorResponseBuilder'], 'Use body.'],
  [['handler'], 'Use body to replace the answer, and onRefused to hear of it.'],
  [['onExceeded', 'onLimitReached'], 'Use onRefused.'],
  [['skipSuccessfulRequests'], `Use countStatuses: ['4xx', '5xx'].`],
  [['skipFailedRequests'], `Use countStatuses: ['2xx', '3xx'].`],
  [['passOnStoreError', 'skipOnError'], `Use onStoreError: 'local' (the default), 'allow' or 'deny'.`],
  [['trustProxy'], `Use trustedProxies, such as ['10.0.0.0/8'] or 'private'.`],
  [['ipv6Subnet'], 'Use ipv6Prefix.'],
  [['allowList', 'whitelist'], 'Use allow for addresses, and skip for anything else.'],
  [['denyList', 'blacklist'], 'Use deny.'],
  [['redis'], `Use store: redisStore({ url }), from 'weirgate/redis'.`],
  [
    ['path', 'method', 'methods', 'host'],
    `It belongs inside match, as in match: { path: '/login', methods: ['POST'] }.`,
  ],
];

/** Turns the options of other middleware into weirgate's. */
export function policyHints(written: Record<string, unknown>): Record<string, string> {
  const hints = MIDDLEWARE_HINTS.flatMap(([fields, hint]) => fields.map((field) => [field, hint]));
  return { ...limiterHints(written), ...Object.fromEntries(hints) };
}
