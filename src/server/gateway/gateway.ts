import type { IncomingMessage, ServerOptions, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Dispatcher } from 'undici';
import { sendRefusal } from '../../adapters/shared/node-response.ts';
import type { Answer } from '../../http/policy.ts';
import type { GatewayConfig } from '../config/schema.ts';
import type { Context, ServedPolicy, ServedRequest } from '../context.ts';
import { hasBody } from '../http-messages.ts';
import { Listener } from '../listener.ts';
import type { Monitor } from '../monitor.ts';
import { isUpgrade } from '../node-internals.ts';
import { Connections } from './connections.ts';
import { CorsMemory } from './cors.ts';
import { headersForUpstream, trailersForUpstream } from './headers.ts';
import { headersForModel } from './model-calls.ts';
import { Relay, type Relaying } from './relay.ts';
import { endsHere, normalize } from './request.ts';
import { GatewayRequest, responseForUpgrade } from './upgrade.ts';
import { WorkTimes } from './work-times.ts';

/** Bounds an upload that never quite stalls. */
const LONGEST_REQUEST_MS = 3_600_000;

/** A reverse proxy to one upstream, for the requests that the policy admits. */
export class Gateway extends Listener {
  private readonly connections: Connections;
  private readonly relaying: Relaying;
  private readonly servername: string | undefined;

  constructor(
    private readonly config: GatewayConfig,
    private readonly context: Context,
    monitor: Monitor,
    limits: ServerOptions,
  ) {
    const options = { ...limits, tls: config.tls, requestTimeout: LONGEST_REQUEST_MS, IncomingMessage: GatewayRequest };
    super('gateway', (request, response) => this.handle(request, response), options, context.log);
    this.connections = new Connections(config);
    this.relaying = { config, monitor, workTimes: new WorkTimes(), cors: new CorsMemory() };
    // Otherwise undici would take the name that it checks the certificate for from the client's Host.
    this.servername = /^\[|^[\d.]+$/.test(config.upstream.hostname) ? undefined : config.upstream.hostname;

    this.server.on('upgrade', (request, socket, head) => {
      const response = responseForUpgrade(request, socket as Socket, head);
      if (response) this.serve(request, response);
    });
  }

  override async drain(timeoutMs: number): Promise<void> {
    await super.drain(timeoutMs);
    await this.connections.destroy();
  }

  /** The body is invited once somebody reads it, so a refused client never sends it. */
  protected override onContinue(request: IncomingMessage, response: ServerResponse): void {
    request.on('newListener', function invite(event) {
      if (event !== 'readable') return;
      request.off('newListener', invite);
      response.writeContinue();
    });
    this.serve(request, response);
  }

  private handle(request: IncomingMessage, response: ServerResponse): void | Promise<void> {
    // A pipelined request waits for its turn, as it may depend on those before it.
    if (!response.socket) return void response.once('socket', () => process.nextTick(this.serve, request, response));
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
    if (!answer.allowed) {
      this.relaying.cors.applyTo(response);
      return sendRefusal(response, answer);
    }
    if (endsHere(request)) {
      answer.cancel();
      return void response.writeHead(request.method === 'TRACE' ? 501 : 200, { 'content-length': 0 }).end();
    }
    const { upstream, preserveHost = upstream.protocol === 'http:' } = this.config;
    const { headers, socket } = request;
    if (socket.destroyed) return answer.cancel();
    const peer = (socket.remoteAddress ?? '').replace(/^::ffff:(?=\d+\.)/, '');
    const host = (preserveHost && headers.host) || upstream.host;
    const isTrusted = policy.clients.trusts(peer);

    const relay = new Relay(response, answer, this.relaying, isTrusted);
    const call = answer.needsFinish ? answer.modelCall : undefined;
    const replaced = call?.askingForUsage?.();
    const passed = headersForUpstream(request, { peer, host, isTrusted });
    if (replaced) request.resume();
    const options = {
      method: request.method!,
      path: request.url!,
      headers: call ? headersForModel(passed, request, replaced !== undefined) : passed,
      body: replaced ?? (hasBody(request) ? relay.upload() : null),
      upgrade: isUpgrade(request) ? 'websocket' : null,
      servername: this.servername,
      // undici may send again what it takes for idempotent, and the rules have admitted this once.
      idempotent: false,
    };
    const trailers = headers['transfer-encoding'] ? (): string => trailersForUpstream(request) : undefined;
    this.connections.dispatch(options as Dispatcher.DispatchOptions, relay, trailers);
  }
}
