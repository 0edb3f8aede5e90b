// A stand-in for Envoy, which neither Debian nor conda-forge has. It reads an Envoy config, and asks and answers as
// Envoy's source does: conn_manager_utility.cc, check_request_utils.cc and ext_authz_http_impl.cc.
import { once } from 'node:events';
import { Agent, createServer, type IncomingMessage, request, STATUS_CODES } from 'node:http';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { call, open } from './server.ts';

type Fields = Record<string, string | string[] | undefined>;
type Matcher = { patterns: { exact?: string; prefix?: string; safe_regex?: { regex: string } }[] } | undefined;

function matches(matcher: Matcher, name: string) {
  return (matcher?.patterns ?? []).some(
    ({ exact, prefix, safe_regex: pattern }) =>
      name === exact ||
      (prefix && name.startsWith(prefix)) ||
      (pattern && new RegExp(`^(${pattern.regex})$`).test(name)),
  );
}

function only(fields: Fields, keep: (name: string) => boolean): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => keep(name)));
}

function statusNamed(name = 'Forbidden') {
  return Number(Object.keys(STATUS_CODES).find((code) => STATUS_CODES[code]!.replaceAll(' ', '') === name));
}

/** Listens on a free port, whichever the config names. */
export async function startEnvoy(config: string) {
  const { listeners, clusters } = parse(config).static_resources;
  const manager = listeners[0].filter_chains[0].filters[0].typed_config;
  const filter = manager.http_filters.find(({ name }: any) => name === 'envoy.filters.http.ext_authz').typed_config;
  const service = filter.http_service;
  const portOf = (cluster: string): number =>
    clusters.find(({ name }: any) => name === cluster).load_assignment.endpoints[0].lb_endpoints[0].endpoint.address
      .socket_address.port_value;
  const apiPort = portOf(manager.route_config.virtual_hosts[0].routes[0].route.cluster);
  const agent = new Agent({ keepAlive: true });
  onTestFinished(() => agent.destroy());

  /** The client's headers, as the filters see them. */
  function received({ headersDistinct, socket }: IncomingMessage): Fields {
    const { host, 'x-forwarded-for': hops = [], ...others } = headersDistinct;
    const all = manager.use_remote_address && !manager.skip_xff_append ? [...hops, socket.remoteAddress!] : hops;
    const kept = only(others, (name) => !/^(keep-alive|transfer-encoding)$/.test(name));
    return { ...kept, host: host![0], connection: others.upgrade ? 'upgrade' : 'keep-alive', 'x-forwarded-for': all };
  }

  async function check(client: IncomingMessage) {
    const isSent = (name: string) =>
      (/^(host|authorization)$/.test(name) || matches(filter.allowed_headers, name)) &&
      !matches(filter.disallowed_headers, name);
    const headers: Record<string, string> = {};
    for (const [name, values] of Object.entries(only(received(client), isSent)))
      headers[name] = [values].flat().join(',');
    for (const { key, value } of service.authorization_request?.headers_to_add ?? [])
      headers[key.toLowerCase()] = value;
    const answer = await call(`http://127.0.0.1:${portOf(service.server_uri.cluster)}`, {
      agent,
      method: client.method,
      path: service.path_prefix + client.url,
      headers: { ...headers, 'content-length': 0 },
    }).catch(() => undefined);
    if (!answer || answer.status >= 500)
      return {
        status: filter.failure_mode_allow ? 200 : statusNamed(filter.status_on_error?.code),
        headers: {},
        body: '',
      };
    const onSuccess = service.authorization_response?.allowed_client_headers_on_success;
    return { ...answer, headers: only(answer.headers, (name) => answer.status !== 200 || matches(onSuccess, name)) };
  }

  const server = createServer(async (client, response) => {
    const { status, headers, body } = await check(client);
    if (status !== 200) return void response.writeHead(status, headers).end(body);
    const options = { agent, port: apiPort, method: client.method, path: client.url, headers: received(client) };
    const [answer] = await once(client.pipe(request({ host: '127.0.0.1', ...options })), 'response');
    answer.pipe(response.writeHead(answer.statusCode, { ...answer.headers, ...headers }));
  });
  server.on('upgrade', async (client, socket) => {
    const isAllowed = manager.upgrade_configs?.some((each: any) => each.upgrade_type === client.headers.upgrade);
    const { status } = isAllowed ? await check(client) : { status: 403 };
    if (status !== 200) return void socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n\r\n`);
    const api = connect(apiPort, '127.0.0.1').on('error', () => socket.destroy());
    const head = Object.entries(client.headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
    api.write(`GET ${client.url} HTTP/1.1\r\n${head.join('')}\r\n`);
    socket
      .on('error', () => api.destroy())
      .pipe(api)
      .pipe(socket);
  });
  return open(server);
}
