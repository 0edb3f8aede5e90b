import { translations } from '../core/translations.ts';

const HINTS: [fields: string[], hint: string][] = [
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

const HTTP_HINTS = Object.fromEntries(HINTS.flatMap(([fields, hint]) => fields.map((field) => [field, hint])));

/** Hints for `checkOptions` that turn the options of other middleware into weirgate's. */
export function httpTranslations(options: unknown): Record<string, string> {
  return { ...translations(options), ...HTTP_HINTS };
}
