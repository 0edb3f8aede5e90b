import { WeirgateError } from '../../common/errors.ts';
import { isRecord } from '../../common/values.ts';
import { durationSchema } from '../../options/duration.ts';
import { SOLE_LIMIT } from '../../options/limit.ts';
import { memoryEntries } from '../../options/memory.ts';
import { type PolicyRuleDefinition, policyRuleEntries } from '../../options/policy-rule.ts';
import { addressHeaderCheck, policyEntries, withRules } from '../../options/policy.ts';
import { redisSectionSchema, redisUrlSchema } from '../../options/redis.ts';
import {
  booleanSchema,
  byShape,
  choiceSchema,
  converted,
  type CrossCheck,
  type Entries,
  type Fields,
  invalidOption,
  objectOf,
  option,
  parsed,
  required,
  type Schema,
  type Written,
} from '../../options/schema.ts';
import { forwardAuthCheck, LISTENERS, portConflicts } from './consistency.ts';
import { type Endpoint, isLoopback, readEndpoint } from './endpoint.ts';

export interface GatewayConfig {
  readonly listen: Endpoint;
  readonly upstream: URL;
  /** Whether the upstream is sent the client's `Host`, or else its own. */
  readonly preserveHost: boolean;
  /** The longest that the upstream may take to begin its answer. */
  readonly timeoutMs: number;
  /** The longest that a client may stall in sending its body or in reading the answer. */
  readonly clientTimeoutMs: number;
}

export interface CheckConfig {
  readonly listen: Endpoint;
  readonly token: string | undefined;
  readonly forwardAuth: boolean;
}

export interface AdminConfig {
  readonly listen: Endpoint;
  /** Undefined if the server is to make one. */
  readonly token: string | undefined;
}

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
const MAX_TIMEOUT_MS = 86_400_000;

export interface LogConfig {
  readonly level: (typeof LOG_LEVELS)[number];
}

const timeoutSchema = durationSchema(100, MAX_TIMEOUT_MS);

/** The message never shows the value. */
function readToken(value: unknown): string | undefined {
  if (value === '') return undefined;
  if (typeof value === 'string' && /^[!-~]{1,512}$/.test(value.trim())) return value.trim();
  const problem = 'expected text in quotes: up to 512 ASCII characters and no spaces, as from `openssl rand -hex 24`';
  throw new WeirgateError('INVALID_OPTION', problem);
}

function readUpstream(value: unknown): URL {
  const url = typeof value === 'string' && URL.canParse(value) ? new URL(value) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol)) {
    throw new WeirgateError('INVALID_OPTION', 'expected the URL of your API, such as http://127.0.0.1:3000');
  }
  if (url.href === `${url.origin}/`) return url;
  const problem = `requests keep their own path, query and credentials, so give the origin alone: ${url.origin}`;
  throw new WeirgateError('INVALID_OPTION', problem);
}

/** What stands in place of a section may be a token, so it is not shown. */
function section<E extends Entries>(entries: E, ...crossChecks: CrossCheck<Fields<E>>[]): Schema<Fields<E>> {
  const object = objectOf(entries, { crossChecks });
  const notObject = parsed((): never => {
    throw invalidOption(`expected settings under it: ${Object.keys(entries).join(', ')}`);
  });
  return byShape([object], (input) => (isRecord(input) ? object : notObject));
}

function listenOption(port: number): Schema<Endpoint> {
  return option(
    'A port, which means loopback, or host:port.',
    parsed(readEndpoint, { type: ['integer', 'string'] }),
    port,
  );
}

const gatewaySchema = converted(
  section({
    listen: listenOption(8080),
    upstream: required('The origin of your API.', parsed(readUpstream)),
    preserveHost: option(
      `Send the client's Host rather than the upstream's own. Default: on for http.`,
      booleanSchema,
      null,
    ),
    timeout: option('How long the upstream may take to begin its answer.', timeoutSchema, '60s'),
    clientTimeout: option('How long a client may stall in sending or reading.', timeoutSchema, '60s'),
  }),
  ({ listen, upstream, preserveHost = upstream.protocol === 'http:', timeout, clientTimeout }): GatewayConfig => {
    return { listen, upstream, preserveHost, timeoutMs: timeout, clientTimeoutMs: clientTimeout };
  },
);

const checkSchema = converted(
  section(
    {
      listen: listenOption(8081),
      token: option('Required unless the listener is on loopback.', parsed(readToken), null),
      forwardAuth: option('false leaves only the JSON API.', booleanSchema, true),
    },
    {
      needs: ['listen', 'token'],
      check({ listen, token }) {
        if (token !== undefined || isLoopback(listen)) return;
        const fix = 'Add token: "${WEIRGATE_CHECK_TOKEN}", or listen on 127.0.0.1.';
        throw invalidOption(
          `beyond loopback this listener needs a token, as its callers can spend anyone's quota. ${fix}`,
          'listen',
        );
      },
    },
  ),
  ({ listen, token, forwardAuth }): CheckConfig => ({ listen, token, forwardAuth }),
);

const adminSchema = converted(
  section({ listen: listenOption(8082), token: option('Default: one made at each start.', parsed(readToken), null) }),
  ({ listen, token }): AdminConfig => ({ listen, token }),
);

const logSchema = converted(
  section({ level: option('debug adds each decision.', choiceSchema(LOG_LEVELS), 'info') }),
  ({ level }): LogConfig => ({ level }),
);

export const sectionEntries = {
  redis: option(
    'A URL, or the options of redisStore. Default: state is in memory.',
    byShape<unknown>([redisUrlSchema, redisSectionSchema], (input) =>
      isRecord(input) ? redisSectionSchema : redisUrlSchema,
    ),
  ),
  memory: option('Settings for state in memory.', section(memoryEntries)),
  gateway: option('A reverse proxy in front of your API.', gatewaySchema),
  check: option('Forward-auth and the JSON API.', checkSchema),
  admin: option('The admin API, the dashboard and the metrics.', adminSchema),
  log: option('What is logged.', logSchema),
  drainTimeout: option('How long requests may take to finish after SIGTERM. Default: 25s.', timeoutSchema),
};

export function isPolicyField(field: string): boolean {
  return field === 'rules' || Object.hasOwn(policyEntries, field) || Object.hasOwn(policyRuleEntries, field);
}

const HINTS = {
  store: 'Write redis: redis://127.0.0.1:6379, or leave it out to keep state in memory.',
  listen: 'Indent it under gateway:, check: or admin:.',
  token: 'Indent it under admin: or check:.',
  upstream: 'Indent it under gateway:.',
};

function checkOneStore(_: unknown, { redis, memory }: Written): void {
  if (redis && memory) throw invalidOption('state is either in memory or in redis. Remove one.', 'memory');
}

/** The whole config file. */
export function configSchema(
  usesForwardAuth: boolean,
): Schema<Fields<typeof sectionEntries> & { rules: PolicyRuleDefinition[] }> {
  return withRules(
    { ...sectionEntries, ...policyEntries },
    {
      mayBeEmpty: (written) => written.deny !== undefined || !Object.keys(written).some(isPolicyField),
      isShared: () => true,
      // A name made from the definition would change with the limit, and a reload would lose the usage.
      inlineName: SOLE_LIMIT,
      hints: HINTS,
      ruleChecks: usesForwardAuth ? [forwardAuthCheck] : [],
      crossChecks: [
        addressHeaderCheck,
        { needs: LISTENERS, check: portConflicts },
        { needs: [], check: checkOneStore },
      ],
    },
  );
}
