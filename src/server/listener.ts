import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerOptions, type ServerResponse } from 'node:http';
import { type AddressInfo, Server as NetServer, type Socket } from 'node:net';
import type { Logger } from 'pino';
import { WeirgateError } from '../common/errors.ts';
import { type Endpoint, formatEndpoint, urlOf } from './config/endpoint.ts';
import { HttpError, sendProblem, toHttpError } from './exchange.ts';
import { closeAfter } from './node-internals.ts';

/** What it throws, or rejects with, is answered as a problem. */
export type Handler = (request: IncomingMessage, response: ServerResponse) => void | Promise<void>;

const LIMITS = {
  maxHeaderSize: 32 * 1024,
  headersTimeout: 10_000,
  // Longer than the minute for which load balancers keep an idle connection, so that they are the ones to close it.
  keepAliveTimeout: 75_000,
  connectionsCheckingInterval: 1000,
};

const BACKLOG = 4096;
const DRAIN_POLL_MS = 50;

const BIND_FIXES: Record<string, string> = {
  EADDRINUSE: 'it is in use. Stop the program that has it, or choose another port.',
  EACCES: 'permission was denied. Choose a port above 1023.',
  EADDRNOTAVAIL: `it is not an address of this machine. Use 127.0.0.1, or 0.0.0.0 for every interface.`,
};

/** One HTTP port, with its limits on slow clients and its orderly end. */
export class Listener {
  readonly server: Server;
  private readonly sockets = new Set<Socket>();
  private isDraining = false;

  constructor(
    private readonly name: string,
    private readonly handler: Handler,
    options: ServerOptions,
    private readonly log: Logger,
  ) {
    this.server = createServer({ ...LIMITS, ...options }, this.serve);
    // Node would drop the headers past a count without a word. Their size is limited instead.
    this.server.maxHeadersCount = 0;
    this.server.on('connection', (socket) => {
      this.sockets.add(socket.once('close', () => this.sockets.delete(socket)));
    });
  }

  readonly serve = (request: IncomingMessage, response: ServerResponse): void => {
    if (this.isDraining) closeAfter(response);
    try {
      this.handler(request, response)?.catch((error: unknown) => this.fail(response, error));
    } catch (error) {
      this.fail(response, error);
    }
  };

  /** Resolves to the listener's URL. */
  async listen(endpoint: Endpoint): Promise<string> {
    try {
      await once(this.server.listen({ ...endpoint, backlog: BACKLOG }), 'listening');
    } catch (error) {
      const { code = '', message } = error as NodeJS.ErrnoException;
      const problem = `cannot listen on ${formatEndpoint(endpoint)}: ${BIND_FIXES[code] ?? message}`;
      throw new WeirgateError('INVALID_OPTION', problem, [this.name, 'listen']);
    }
    this.server.on('error', (err) => this.log.error({ err, listener: this.name }, 'could not accept a connection'));
    return urlOf({ host: endpoint.host, port: (this.server.address() as AddressInfo).port });
  }

  /** Takes no new connections, and gives the requests under way `timeoutMs` to finish. */
  async drain(timeoutMs: number): Promise<void> {
    this.isDraining = true;
    const deadline = performance.now() + timeoutMs;
    const poll = setInterval(() => {
      // Node takes a connection for idle as soon as its response has ended, even if part of that is still unsent.
      if (![...this.sockets].some((socket) => socket.writableLength > 0)) this.server.closeIdleConnections();
      const isLate = performance.now() >= deadline;
      for (const socket of this.sockets) if (isLate || socket.bytesRead === 0) socket.destroy();
    }, DRAIN_POLL_MS);
    await new Promise((resolve) => NetServer.prototype.close.call(this.server, resolve));
    // The server reports its end before its sockets do, and their listeners may still need the store.
    await Promise.all([...this.sockets].map((socket) => new Promise((resolve) => socket.once('close', resolve))));
    clearInterval(poll);
    this.server.close();
  }

  private fail(response: ServerResponse, err: unknown): void {
    const known = toHttpError(err);
    if (!known) this.log.error({ err, listener: this.name }, 'a request failed');
    if (response.headersSent) response.destroy();
    else sendProblem(response, known ?? new HttpError(500, `The cause is in the server's log.`));
  }
}
