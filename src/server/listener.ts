import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerOptions, type ServerResponse } from 'node:http';
import { createServer as createSecureServer, type Server as SecureServer } from 'node:https';
import { type AddressInfo, Server as NetServer, type Socket } from 'node:net';
import type { Logger } from 'pino';
import { WeirgateError } from '../common/errors.ts';
import { readCertificate, watchCertificate } from './certificate.ts';
import { type Endpoint, formatEndpoint, urlOf } from './config/endpoint.ts';
import type { TlsConfig } from './config/schema.ts';
import { HttpError, sendProblem, toHttpError } from './http-messages.ts';
import { closeAfter } from './node-internals.ts';

/** What it throws, or rejects with, is answered as a problem. */
export type Handler = (request: IncomingMessage, response: ServerResponse) => void | Promise<void>;

const LIMITS = {
  maxHeaderSize: 32 * 1024,
  headersTimeout: 10_000,
  requireHostHeader: false,
  connectionsCheckingInterval: 1000,
};

/** The most requests that may wait behind the one that is being answered on a connection. */
const MAX_PIPELINED = 256;

const BACKLOG = 4096;
const DRAIN_POLL_MS = 50;

const BIND_FIXES: Record<string, string> = {
  EADDRINUSE: 'it is in use. Stop the program that has it, or choose another port.',
  EACCES: 'permission was denied. Choose a port above 1023.',
  EADDRNOTAVAIL: `it is not an address of this machine. Use 127.0.0.1, or 0.0.0.0 for every interface.`,
};

/** One HTTP or HTTPS port, with its limits on slow clients and its orderly end. */
export class Listener {
  readonly server: Server;
  private readonly sockets = new Set<Socket>();
  private readonly pipelined = new WeakMap<Socket, { count: number }>();
  private readonly tls: TlsConfig | undefined;
  private stopWatching: (() => void) | undefined;
  private isDraining = false;

  constructor(
    private readonly name: string,
    private readonly handler: Handler,
    { tls, ...options }: ServerOptions & { tls?: TlsConfig },
    private readonly log: Logger,
  ) {
    this.tls = tls;
    const settings = { ...LIMITS, ...options };
    this.server = tls
      ? createSecureServer(
          { ...settings, ...readCertificate(tls, name), handshakeTimeout: LIMITS.headersTimeout },
          this.serve,
        )
      : createServer(settings, this.serve);
    // Node would drop the headers past a count without a word. Their size is limited instead.
    this.server.maxHeadersCount = 0;
    // Node would answer these itself, without bound.
    this.server.on('checkExpectation', (request, response) =>
      this.refuse(request, response, 417, 'The only expectation is 100-continue.'),
    );
    this.server.on('checkContinue', (request, response) => this.onContinue(request, response));
    // Under TLS a connection has two sockets: one from the start, and one over it from the end of the handshake.
    for (const event of ['connection', 'secureConnection'])
      this.server.on(event, (socket: Socket) =>
        this.sockets.add(socket.once('close', () => this.sockets.delete(socket))),
      );
  }

  readonly serve = (request: IncomingMessage, response: ServerResponse): void => {
    if (request.headers.host === undefined && request.httpVersion === '1.1')
      return this.refuse(request, response, 400, 'The request must have a Host.');
    if (!response.socket && !this.hasRoomFor(response)) return void request.socket.destroy();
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
    this.stopWatching = this.tls && watchCertificate(this.tls, () => this.renewCertificate());
    return urlOf({ host: endpoint.host, port: (this.server.address() as AddressInfo).port }, this.tls !== undefined);
  }

  /** Takes no new connections, and gives the requests under way `timeoutMs` to finish. */
  async drain(timeoutMs: number): Promise<void> {
    this.isDraining = true;
    this.stopWatching?.();
    const deadline = performance.now() + timeoutMs;
    let hasCut = false;
    const poll = setInterval(() => {
      // Node takes a connection for idle as soon as its response has ended, even if part of that is still unsent.
      if (![...this.sockets].some((socket) => socket.writableLength > 0)) this.server.closeIdleConnections();
      const isLate = performance.now() >= deadline;
      if (isLate && !hasCut)
        this.log.warn({ listener: this.name }, 'drainTimeout is over; closing the connections that are left');
      hasCut ||= isLate;
      for (const socket of this.sockets) if (isLate || socket.bytesRead === 0) socket.destroy();
    }, DRAIN_POLL_MS);
    await new Promise((resolve) => NetServer.prototype.close.call(this.server, resolve));
    // The server reports its end before its sockets do, and their listeners may still need the store.
    await Promise.all([...this.sockets].map((socket) => new Promise((resolve) => socket.once('close', resolve))));
    clearInterval(poll);
    this.server.close();
  }

  /** For a request that waits to be invited to send its body. */
  protected onContinue(request: IncomingMessage, response: ServerResponse): void {
    response.writeContinue();
    this.serve(request, response);
  }

  /** Connections that are open keep the certificate that they began with. */
  private renewCertificate(): void {
    const { name: listener, log } = this;
    try {
      (this.server as SecureServer).setSecureContext(readCertificate(this.tls!, listener));
      log.info({ listener }, 'certificate reloaded');
    } catch (error) {
      log.error({ listener, cause: (error as Error).message }, 'certificate refused; the old one stays');
    }
  }

  private refuse(request: IncomingMessage, response: ServerResponse, status: number, detail: string): void {
    if (response.socket || this.hasRoomFor(response)) sendProblem(response, new HttpError(status, detail));
    else request.socket.destroy();
  }

  /** Counts a response that has to wait for its turn. A client that never reads would otherwise fill the memory. */
  private hasRoomFor(response: ServerResponse): boolean {
    const { socket } = response.req;
    const waiting = this.pipelined.get(socket) ?? { count: 0 };
    this.pipelined.set(socket, waiting);
    response.once('socket', () => waiting.count--);
    return ++waiting.count <= MAX_PIPELINED;
  }

  private fail(response: ServerResponse, err: unknown): void {
    const known = toHttpError(err);
    if (!known) this.log.error({ err, listener: this.name }, 'a request failed');
    if (response.headersSent) response.destroy();
    else sendProblem(response, known ?? new HttpError(500, `The cause is in the server's log.`));
  }
}
