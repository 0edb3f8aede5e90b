import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { hasBody } from '../http-messages.ts';
import { closeAfter, responseOn, upgradingOnly } from '../node-internals.ts';
import { headOf } from './headers.ts';

/**
 * A request that is an upgrade only if it asks for a WebSocket. Any other offer is ignored: Java's client offers h2c
 * with every request, and a tunnel for that would carry further requests past the rules.
 */
export const GatewayRequest = upgradingOnly((request) => {
  const { method, headers } = request;
  return (
    method === 'CONNECT' || (method === 'GET' && headers.upgrade?.toLowerCase() === 'websocket' && !hasBody(request))
  );
});

/** Node hands an upgrade over as a bare socket. This gives it a response, so that it can be served like any request. */
export function responseForUpgrade(request: IncomingMessage, socket: Socket, head: Buffer): ServerResponse | undefined {
  socket.on('error', () => socket.destroy());
  const response = responseOn(request, socket);
  // The upgrade was pipelined behind a request that is still being answered.
  if (!response) return void socket.destroy();
  socket.unshift(head);
  closeAfter(response);
  return response.once('finish', () => socket.destroySoon());
}

const PROBE_AFTER_MS = 60_000;

/** Sends the 101 with `headers`, then joins the two connections until either ends. */
export function tunnel(client: Socket, upstream: Duplex, headers: readonly string[]): void {
  client.write(headOf(101, ['Connection', 'Upgrade', 'Upgrade', 'websocket', ...headers]), 'latin1');
  // Each pipeline adds several listeners to both sockets.
  for (const socket of [client, upstream]) socket.setMaxListeners(0);
  client.setKeepAlive(true, PROBE_AFTER_MS);
  pipeline(client, upstream, () => {});
  pipeline(upstream, client, () => client.destroySoon());
}
