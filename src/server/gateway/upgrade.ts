import { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';

export function hasBody({ headers }: IncomingMessage): boolean {
  return headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > 0;
}

/**
 * A request that is an upgrade only if it asks for a WebSocket. Any other offer is ignored: Java's client offers h2c
 * with every request, and a tunnel for that would carry further requests past the rules.
 */
export class GatewayRequest extends IncomingMessage {
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    if (!this.offersUpgrade) return false;
    const isWebSocket = this.method === 'GET' && this.headers.upgrade?.toLowerCase() === 'websocket' && !hasBody(this);
    return isWebSocket || this.method === 'CONNECT';
  }

  set upgrade(offersUpgrade: boolean) {
    this.offersUpgrade = offersUpgrade;
  }
}

/** Node hands an upgrade over as a bare socket. This gives it a response, so that it can be served like any request. */
export function responseForUpgrade(request: IncomingMessage, socket: Socket, head: Buffer): ServerResponse | undefined {
  const response = new ServerResponse(request);
  socket.on('error', () => socket.destroy());
  try {
    response.assignSocket(socket);
  } catch {
    // The upgrade was pipelined behind a request that is still being answered.
    socket.destroy();
    return undefined;
  }
  socket.unshift(head);
  socket.on('drain', () => response.emit('drain'));
  response.shouldKeepAlive = false;
  return response.once('finish', () => socket.destroySoon());
}

const PROBE_AFTER_MS = 60_000;

/** Sends the 101 with `headers`, then joins the two connections until either ends. */
export function tunnel(client: Socket, upstream: Duplex, headers: readonly string[]): void {
  const lines = headers.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`)).join('');
  client.write(
    `HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n${lines}\r\n`,
    'latin1',
  );
  // Each pipeline adds several listeners to both sockets.
  for (const socket of [client, upstream]) socket.setMaxListeners(0);
  client.setKeepAlive(true, PROBE_AFTER_MS);
  pipeline(client, upstream, () => {});
  pipeline(upstream, client, () => client.destroySoon());
}
