import { buildConnector, Client, type Dispatcher } from 'undici';
import type { GatewayConfig } from '../config/schema.ts';

const CONNECT_TIMEOUT_MS = 10_000;

/** Below the idle time of any common server, so that no request is sent on a connection that is being closed. */
const IDLE_MS = 1000;

/**
 * The gateway's connections to its upstream, one for each request under way. undici's own pool searches all of them for
 * every request, which gets slow beside thousands of open streams.
 */
export class Connections {
  /** Shared, so that TLS sessions are. */
  private readonly connect: buildConnector.connector;
  private readonly all = new Set<Client>();
  private readonly idle: Client[] = [];

  constructor(private readonly config: GatewayConfig) {
    this.connect = buildConnector({ timeout: Math.min(config.timeout, CONNECT_TIMEOUT_MS) });
  }

  dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): void {
    const client = this.idle.pop() ?? this.open();
    client.dispatch(options, handler);
    if (client.stats.size > 0) return;
    // The request was turned down on the spot, so no 'drain' can be counted on to bring this client back.
    this.all.delete(client);
    void client.destroy();
  }

  async destroy(): Promise<void> {
    await Promise.all([...this.all].map((client) => client.destroy()));
  }

  private open(): Client {
    const { upstream, timeout } = this.config;
    const client = new Client(upstream.origin, {
      connect: this.connect,
      headersTimeout: timeout,
      bodyTimeout: 0,
      keepAliveTimeout: IDLE_MS,
      maxHeaderSize: 64 * 1024,
    });
    this.all.add(client.on('drain', () => client.destroyed || this.idle.push(client)));
    return client;
  }
}
