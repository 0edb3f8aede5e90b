import { buildConnector, Client, type Dispatcher } from 'undici';
import type { GatewayConfig } from '../config/schema.ts';
import { MAX_HEAD_BYTES, Wire } from './wire.ts';

const CONNECT_TIMEOUT_MS = 10_000;

/** Below the idle time of any common server, so that no request is sent on a connection that is being closed. */
const IDLE_MS = 1000;

interface Connection {
  readonly client: Client;
  readonly wire: Wire;
}

/**
 * The gateway's connections to its upstream, one for each request under way. undici's own pool searches all of them for
 * every request, which gets slow beside thousands of open streams.
 */
export class Connections {
  /** Shared, so that TLS sessions are. */
  private readonly connect: buildConnector.connector;
  private readonly all = new Set<Client>();
  private readonly idle: Connection[] = [];

  constructor(private readonly config: GatewayConfig) {
    this.connect = buildConnector({ timeout: Math.min(config.timeout, CONNECT_TIMEOUT_MS) });
  }

  /** `trailers` is asked for those of a chunked body, as lines, once the body has been sent. */
  dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler, trailers?: () => string): void {
    const { client, wire } = this.idle.pop() ?? this.open();
    wire.beginExchange(trailers);
    client.dispatch(options, handler);
    if (client.stats.size > 0) return;
    // The request was turned down on the spot, so no 'drain' can be counted on to bring this client back.
    this.all.delete(client);
    void client.destroy();
  }

  async destroy(): Promise<void> {
    await Promise.all([...this.all].map((client) => client.destroy()));
  }

  private open(): Connection {
    const { upstream, timeout } = this.config;
    const wire = new Wire();
    const client = new Client(upstream.origin, {
      connect: (options, done) =>
        this.connect(options, (error, socket) => (error ? done(error, null) : done(null, wire.attach(socket)))),
      headersTimeout: timeout,
      bodyTimeout: 0,
      keepAliveTimeout: IDLE_MS,
      maxHeaderSize: MAX_HEAD_BYTES,
    });
    const connection = { client, wire };
    this.all.add(client.on('drain', () => client.destroyed || this.idle.push(connection)));
    return connection;
  }
}
