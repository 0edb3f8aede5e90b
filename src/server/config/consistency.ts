import { invalidOption, type WeirgateError } from '../../common/errors.ts';
import { type PolicyRuleFields, sourcesOf, tokenLimitsOf } from '../../options/policy-rule.ts';
import { limitsIn } from '../../options/rule.ts';
import type { CrossCheck, Written } from '../../options/schema.ts';
import { type Endpoint, isLoopback } from './endpoint.ts';

export const LISTENERS = ['gateway', 'check', 'admin'] as const;

type Listeners = { readonly [Name in (typeof LISTENERS)[number]]?: { readonly listen: Endpoint } } & {
  readonly gateway?: { readonly upstream: URL };
};

function collide(a: Endpoint, b: Endpoint): boolean {
  const hosts = [a, b].map(({ host }) => (host === 'localhost' ? '127.0.0.1' : host));
  return (
    a.port !== 0 && a.port === b.port && (hosts[0] === hosts[1] || hosts.some((host) => /^(0\.0\.0\.0|::)$/.test(host)))
  );
}

function listenersIn(config: Listeners): { name: string; listen: Endpoint }[] {
  return LISTENERS.flatMap((name) => (config[name] ? [{ name, listen: config[name].listen }] : []));
}

function* sharedPorts(config: Listeners): Generator<WeirgateError> {
  const listeners = listenersIn(config);
  for (const { name, listen } of listeners) {
    const first = listeners.find((other) => collide(other.listen, listen));
    if (first && first.name !== name)
      yield invalidOption(`${first.name} has this port already. Choose another.`, name, 'listen');
  }
}

function* ownUpstream(config: Listeners): Generator<WeirgateError> {
  if (!config.gateway) return;
  const { hostname, port, protocol } = config.gateway.upstream;
  const upstream = { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || (protocol === 'http:' ? 80 : 443)) };
  const own = listenersIn(config).find(
    ({ listen }) => collide(listen, upstream) && (isLoopback(upstream) || listen.host === upstream.host),
  );
  if (own)
    yield invalidOption(
      `this is the server's own ${own.name} listener. Give the URL of your API.`,
      'gateway',
      'upstream',
    );
}

const PORTS = LISTENERS.map((name) => `${name}.listen`);

/** Find listeners on one port, and a gateway that leads to one of them. */
export const portChecks: CrossCheck<Listeners>[] = [
  [PORTS, sharedPorts],
  [[...PORTS, 'gateway.upstream'], ownUpstream],
];

/** Finds a rule that has to hear how requests end, which no proxy tells its forward-auth service. */
function checkForwardable(rule: PolicyRuleFields, field: 'countStatuses' | 'costHeader' | 'concurrency'): void {
  const slots = field === 'concurrency' ? limitsIn(rule).find(({ algorithm }) => algorithm === field) : undefined;
  if (rule.skip || !(field === 'concurrency' ? slots : rule[field])) return;
  const problem =
    `${field} cannot work through forward-auth: a proxy never tells how a request ends. Use the ` +
    `gateway for it. If no proxy asks this server, set check.forwardAuth: false; if the rule is only for /v1/take, ` +
    `give it skip: true.`;
  throw invalidOption(problem, ...(!slots ? [field] : rule.limits ? ['limits', slots.name] : ['limit']));
}

function checkNeedsNoBody(rule: PolicyRuleFields): void {
  const [field] =
    sourcesOf(rule).find(([, { source }]) => source === 'body') ?? (tokenLimitsOf(rule).length > 0 ? ['cost'] : []);
  const problem = `this cannot work through forward-auth: a proxy never shows the body. Use the gateway for it, and set check.forwardAuth: false.`;
  if (field && !rule.skip) throw invalidOption(problem, field);
}

function checkNoOverload(_: unknown, { overload }: Written): void {
  const problem = `this cannot work through forward-auth: a proxy never tells how a request ends. Use the gateway for it, and set check.forwardAuth: false.`;
  if (overload) throw invalidOption(problem, 'overload');
}

export function ruleChecksFor(usesForwardAuth = false): CrossCheck<PolicyRuleFields>[] {
  if (!usesForwardAuth) return [];
  return [
    [[], checkNoOverload],
    [['key', 'limit', 'limits'], checkNeedsNoBody],
    [[], (rule) => checkForwardable(rule, rule.countStatuses ? 'countStatuses' : 'costHeader')],
    [['limit', 'limits'], (rule) => checkForwardable(rule, 'concurrency')],
  ];
}
