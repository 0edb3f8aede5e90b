import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Dispatcher } from 'undici';
import { sendRefusal } from '../../adapters/shared/node-response.ts';
import type { Answer } from '../../http/policy.ts';
import type { GatewayConfig } from '../config/schema.ts';
import type { Context, ServedPolicy, ServedRequest } from '../context.ts';
import { HttpError } from '../exchange.ts';
import { Listener } from '../listener.ts';
import type { Monitor } from '../monitor.ts';
import { isUpgrade } from '../node-internals.ts';
import { Connections } from './connections.ts';
import { headersForUpstream } from './headers.ts';
import { Relay } from './relay.ts';
import { GatewayRequest, hasBody, responseForUpgrade } from './upgrade.ts';
import { WorkTimes } from './work-times.ts';

const ABSOLUTE_TARGET = /^https?:\/\/(?:[^/?#@]*@)?([^/?#@\\]+)([/?].*)?$/i;

/** Bounds an upload that never quite stalls. */
const LONGEST_REQUEST_MS = 3_600_000;

/** Refuses what cannot be passed on faithfully. A target in absolute form becomes a path and a `Host`. */
function normalize(request: IncomingMessage): void {
  const { url = '', headers } = request;
  if (!url.startsWith('/')) {
    const [, host, rest = ''] = ABSOLUTE_TARGET.exec(url) ?? [];
    if (!host) throw new HttpError(400, 'The request target must be a path.');
    headers.host = host;
    request.url = rest.startsWith('/') ? rest : `/${rest}`;
  }
  const coding = headers['transfer-encoding'];
  if (coding !== undefined && coding.toLowerCase() !== 'chunked') {
    throw new HttpError(501, 'The only transfer coding is chunked.');
  }
}

/** A reverse proxy to one upstream, for the requests that the policy admits. */
export class Gateway extends Listener {
  private readonly connections: Connections;
  private readonly workTimes = new WorkTimes();
  private readonly servername: string | undefined;

  constructor(
    private readonly config: GatewayConfig,
    private readonly context: Context,
    private readonly monitor: Monitor,
  ) {
    const options = { requestTimeout: LONGEST_REQUEST_MS, IncomingMessage: GatewayRequest };
    super('gateway', (request, response) => this.handle(request, response), options, context.log);
    this.connections = new Connections(config);
    // Otherwise undici would take the name that it checks the certificate for from the client's Host.
    this.servername = /^\[|^[\d.]+$/.test(config.upstream.hostname) ? undefined : config.upstream.hostname;

    // With this listener Node leaves it to us to invite the body, and a refused client never sends it.
    this.server.on('checkContinue', this.serve);
    this.server.on('upgrade', (request, socket, head) => {
      const response = responseForUpgrade(request, socket as Socket, head);
      if (response) this.serve(request, response);
    });
  }

  override async drain(timeoutMs: number): Promise<void> {
    await super.drain(timeoutMs);
    await this.connections.destroy();
  }

  private handle(request: IncomingMessage, response: ServerResponse): void | Promise<void> {
    normalize(request);
    const policy = this.context.policy!;
    const answer = policy.evaluate(request);
    if (answer instanceof Promise) return answer.then((given) => this.act(policy, given, request, response));
    return this.act(policy, answer, request, response);
  }

  private act(
    policy: ServedPolicy,
    answer: Answer<ServedRequest>,
    request: IncomingMessage,
    response: ServerResponse,
  ): void {
    if (!answer.allowed) return sendRefusal(response, answer);
    const { upstream, preserveHost = upstream.protocol === 'http:', clientTimeout } = this.config;
    const { headers, socket } = request;
    if (socket.destroyed) return answer.cancel();
    const peer = (socket.remoteAddress ?? '').replace(/^::ffff:(?=\d+\.)/, '');
    const host = (preserveHost && headers.host) || upstream.host;
    if (headers.expect !== undefined && request.httpVersion === '1.1') response.writeContinue();

    const relay = new Relay(response, answer, clientTimeout, this.monitor, this.workTimes);
    const options = {
      method: request.method!,
      path: request.url!,
      headers: headersForUpstream(request, { peer, host, isTrusted: policy.clients.trusts(peer) }),
      body: hasBody(request) ? relay.upload() : null,
      upgrade: isUpgrade(request) ? 'websocket' : null,
      servername: this.servername,
      // undici may send again what it takes for idempotent, and the rules have admitted this once.
      idempotent: false,
    };
    this.connections.dispatch(options as Dispatcher.DispatchOptions, relay);
  }
}
