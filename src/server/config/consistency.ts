import { show, WeirgateError } from '../../core/errors.ts';
import type { ServedPolicy } from '../policy.ts';
import { type Endpoint, isLoopback } from './endpoint.ts';
import type { GatewayConfig } from './sections.ts';
import type { Path } from './source.ts';

export const LISTENERS = ['gateway', 'check', 'admin'] as const;

type Listeners = { readonly [Name in (typeof LISTENERS)[number]]?: { readonly listen: Endpoint } } & {
  readonly gateway?: GatewayConfig;
};

function collide(a: Endpoint, b: Endpoint): boolean {
  const hosts = [a, b].map(({ host }) => (host === 'localhost' ? '127.0.0.1' : host));
  return (
    a.port !== 0 && a.port === b.port && (hosts[0] === hosts[1] || hosts.some((host) => /^(0\.0\.0\.0|::)$/.test(host)))
  );
}

/** Finds listeners on one port, and a gateway that leads to one of them. */
export function* portConflicts(config: Listeners): Generator<[Path, string]> {
  const listeners = LISTENERS.flatMap((name) => (config[name] ? [{ name, listen: config[name].listen }] : []));
  for (const { name, listen } of listeners) {
    const first = listeners.find((other) => collide(other.listen, listen));
    if (first && first.name !== name) yield [[name, 'listen'], `${first.name} has this port already. Choose another.`];
  }
  if (!config.gateway) return;
  const { hostname, port, protocol } = config.gateway.upstream;
  const upstream = { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || (protocol === 'http:' ? 80 : 443)) };
  const own = listeners.find(
    ({ listen }) => collide(listen, upstream) && (isLoopback(upstream) || listen.host === upstream.host),
  );
  if (own) yield [['gateway', 'upstream'], `this is the server's own ${own.name} listener. Give the URL of your API.`];
}

/** Throws if a rule has to hear how requests end, which no proxy tells its forward-auth service. */
export function checkForwardable({ rules }: ServedPolicy, isInline: boolean): void {
  const rule = rules.find(({ needsResponse, options }) => needsResponse && !options.skip);
  if (!rule) return;
  const slots = rule.core.limits.find(({ algorithmName }) => algorithmName === 'concurrency');
  const field = rule.countStatuses ? 'countStatuses' : rule.costHeader ? 'costHeader' : undefined;
  const path = field ? [field] : rule.options.limits ? ['limits', slots!.name] : ['limit'];
  const problem =
    `${field ?? 'concurrency'} cannot work through forward-auth (in rule ${show(rule.name)}): a proxy never tells ` +
    `how a request ends. Use the gateway for it. If no proxy asks this server, set check.forwardAuth: false; ` +
    `if the rule is only for /v1/take, give it skip: true.`;
  throw new WeirgateError('INVALID_OPTION', problem, isInline ? path : ['rules', rule.index, ...path]);
}
