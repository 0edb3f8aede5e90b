import * as s from '../../options/schema.ts';
import { invalidOption } from '../../common/errors.ts';
import { isRecord } from '../../common/values.ts';
import { DAY_MS, durationSchema } from '../../options/duration.ts';
import { checkClaimsAreVerified } from '../../options/jwt.ts';
import { SOLE_LIMIT } from '../../options/limit.ts';
import { type PolicyRuleDefinition, policyRuleEntries } from '../../options/policy-rule.ts';
import { planHeaderCheck } from '../../options/plan-source.ts';
import { checkAddressHeader, policyEntries } from '../../options/policy.ts';
import { redisSectionSchema, redisUrlSchema } from '../../options/redis.ts';
import { withRules } from '../../options/rule-set.ts';
import { memoryEntries, pathSchema } from '../../options/store.ts';
import { telemetryOption } from '../../options/telemetry.ts';
import { parseHttpUrl } from '../../options/url.ts';
import { portChecks, ruleChecksFor } from './consistency.ts';
import { type Endpoint, isLoopback, readEndpoint } from './endpoint.ts';
import { readToken } from './token.ts';
import { webhookEntries } from './webhook.ts';

const timeoutSchema = durationSchema(100, DAY_MS);

/** The message never shows the value, which may be the key itself. */
function readKeyPath(value: unknown): string {
  if (typeof value === 'string' && value !== '' && !value.includes('-----')) return value;
  throw invalidOption('expected the path of a file');
}

function readUpstream(value: unknown): URL {
  const url = parseHttpUrl(value);
  if (!url) throw invalidOption('expected the URL of your API, such as http://127.0.0.1:3000');
  if (url.href === `${url.origin}/`) return url;
  const problem = `requests keep their own path, query and credentials, so give the origin alone: ${url.origin}`;
  throw invalidOption(problem);
}

/** What stands in place of a section may be a token, so it is not shown. */
function section<E extends s.Entries>(entries: E, ...crossChecks: s.CrossCheck<s.Fields<E>>[]): s.Schema<s.Fields<E>> {
  const object = s.objectOf(entries, undefined, ...crossChecks);
  const fields = s.converted(object, (read) => {
    return Object.fromEntries(Object.keys(entries).map((name) => [name, read[name]])) as s.Fields<E>;
  });
  const notObject = s.refusing(() => invalidOption(`expected settings under it: ${Object.keys(entries).join(', ')}`));
  return s.byShape([object], (input) => (isRecord(input) ? fields : notObject));
}

const endpoint = s.parsed(readEndpoint, { type: ['integer', 'string'] });
const listen = (port: number): s.Schema<Endpoint> => s.option('A port on loopback, or host:port.', endpoint, port);

const tlsEntries = {
  cert: s.required('A PEM file with the certificate, and then its chain.', pathSchema),
  key: s.required('A PEM file with its private key.', s.parsed(readKeyPath)),
};
const tls = s.option('Serves HTTPS. The files are read again when they change.', section(tlsEntries));

const gatewaySchema = section({
  listen: listen(8080),
  tls,
  upstream: s.required('The origin of your API.', s.parsed(readUpstream)),
  preserveHost: s.option(`Send the client's Host, not the upstream's own. Default: on for http.`, s.boolean, null),
  timeout: s.option('How long the upstream may take to begin its answer.', timeoutSchema, '60s'),
  clientTimeout: s.option('How long a client may stall in sending or reading.', timeoutSchema, '60s'),
});

const checkEntries = {
  listen: listen(8081),
  tls,
  token: s.option('Required unless the listener is on loopback.', s.parsed(readToken), null),
  forwardAuth: s.option('false leaves only the JSON API.', s.boolean, true),
};

function checkToken({ listen, token }: CheckConfig): void {
  if (token !== undefined || isLoopback(listen)) return;
  const problem = `beyond loopback this listener needs a token, as its callers can spend anyone's quota.`;
  throw invalidOption(`${problem} Add token: "\${WEIRGATE_CHECK_TOKEN}", or listen on 127.0.0.1.`, 'listen');
}

const adminEntries = {
  listen: listen(8082),
  tls,
  token: s.option('Default: one made at each start.', s.parsed(readToken), null),
};
const logLevel = s.option('debug adds each decision.', s.choice(['debug', 'info', 'warn', 'error', 'silent']), 'info');
const redisSchema = s.byShape<unknown>([redisUrlSchema, redisSectionSchema], (input) =>
  isRecord(input) ? redisSectionSchema : redisUrlSchema,
);

const MAX_WORKERS = 256;
const [auto, workerCount] = [s.choice(['auto']), s.integer(1, MAX_WORKERS)];
const workersSchema = s.byShape<'auto' | number>([auto, workerCount], (input) =>
  typeof input === 'string' && !/\d/.test(input) ? auto : workerCount,
);

const noFile = s.parsed((): false => false, { const: false });
const stateFileSchema = s.byShape<string | false>([pathSchema, noFile], (input) =>
  input === false || input === 'false' ? noFile : pathSchema,
);

export const sectionEntries = {
  redis: s.option('A URL, or the options of redisStore. Default: state is in memory.', redisSchema),
  memory: s.option('Settings for state in memory.', section(memoryEntries)),
  stateFile: s.option('Where state in memory is kept. Default: beside this file. false for nowhere.', stateFileSchema),
  workers: s.option('How many processes serve, or auto for one on each core. Needs redis. Default: 1.', workersSchema),
  gateway: s.option('A reverse proxy in front of your API.', gatewaySchema),
  check: s.option('Forward-auth and the JSON API.', section(checkEntries, [['listen', 'token'], checkToken])),
  admin: s.option('The admin API, the dashboard and the metrics.', section(adminEntries)),
  telemetry: telemetryOption,
  webhook: s.option('Posts bans, changes and outages.', section(webhookEntries)),
  log: s.option('What is logged.', section({ level: logLevel })),
  idleTimeout: s.option('How long an idle connection is kept. Default: 650s.', timeoutSchema),
  drainTimeout: s.option('How long requests may take to finish after SIGTERM. Default: 25s.', timeoutSchema),
};

/** Durations are in milliseconds. */
export type Sections = s.Fields<typeof sectionEntries>;
export type GatewayConfig = s.Output<typeof gatewaySchema>;
export type TlsConfig = s.Fields<typeof tlsEntries>;
export type CheckConfig = s.Fields<typeof checkEntries>;
export type AdminConfig = s.Fields<typeof adminEntries>;

export function isPolicyField(field: string): boolean {
  return field === 'rules' || Object.hasOwn(policyEntries, field) || Object.hasOwn(policyRuleEntries, field);
}

const HINTS = {
  store: 'Write redis: redis://127.0.0.1:6379, or leave it out to keep state in memory.',
  listen: 'Indent it under gateway:, check: or admin:.',
  token: 'Indent it under admin: or check:.',
  tls: 'Indent it under gateway:, check: or admin:.',
  upstream: 'Indent it under gateway:.',
};

function checkOneStore(_: unknown, { redis, memory, stateFile }: s.Written): void {
  const isKept = stateFile && stateFile !== 'false';
  if (redis && (memory || isKept))
    throw invalidOption('state is either in memory or in redis. Remove one.', memory ? 'memory' : 'stateFile');
}

function checkWorkersShare({ workers = 1 }: Sections, { redis }: s.Written): void {
  if (workers === 1 || redis) return;
  const fix = 'Add redis: redis://127.0.0.1:6379, or remove workers.';
  throw invalidOption(
    `workers share their counters through Redis, or each would allow the whole limit. ${fix}`,
    'workers',
  );
}

function checkOverloadHasGateway(_: unknown, { overload, check, gateway }: s.Written): void {
  if (overload && isRecord(check) && check.forwardAuth === false && !gateway)
    throw invalidOption(
      'only the gateway sees requests end, so only it can shed them. Add a gateway section.',
      'overload',
    );
}

/** The whole config file, as far as its shape depends on `data`. */
export function configSchema(data: s.Written): s.Schema<Sections & { rules: PolicyRuleDefinition[] }> {
  const site = {
    mayBeEmpty: (data.deny ?? data.overload ?? data.feeds) !== undefined || !Object.keys(data).some(isPolicyField),
    isShared: true,
    // A name made from the definition would change with the limit, and a reload would lose the usage.
    inlineName: SOLE_LIMIT,
    hints: HINTS,
    ruleChecks: ruleChecksFor(isRecord(data.check) && data.check.forwardAuth !== false),
  };
  const entries = { ...sectionEntries, ...policyEntries };
  return withRules(
    entries,
    site,
    [['trustedProxies'], checkAddressHeader],
    planHeaderCheck,
    ...portChecks,
    [[], checkOneStore],
    [['workers'], checkWorkersShare],
    [[], checkClaimsAreVerified],
    [[], checkOverloadHasGateway],
  );
}
