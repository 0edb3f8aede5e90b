import { isIP } from 'node:net';
import { checkServerIdentity, type ConnectionOptions } from 'node:tls';
import { Redis, type RedisOptions } from 'ioredis';

const RECONNECT_MS = 200;

const retryStrategy = (attempt: number): number => (attempt === 1 ? 0 : RECONNECT_MS);

/** A connection that never queues or resends a command, and never stops trying to connect. */
export function connect(server: RedisOptions): Redis {
  return new Redis({
    ...server,
    protocol: 2,
    replyMapping: 'legacy',
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    enableOfflineQueue: false,
    // The probe does this job, and needs no permission for INFO.
    enableReadyCheck: false,
    disableClientInfo: true,
    maintNotifications: 'disabled',
    connectTimeout: 1500,
    disconnectTimeout: 50,
    retryStrategy,
    sentinelRetryStrategy: retryStrategy,
    sentinelReconnectStrategy: () => 5 * RECONNECT_MS,
    sentinelCommandTimeout: 500,
    failoverDetector: true,
  });
}

/**
 * A Cluster node's certificate is checked against its own name. Hosts that announce their nodes by address often give
 * them all the certificate of the name that clients connect to, so for those either will do.
 */
export function tlsForPeer(host: string, seed: string | undefined, tls: ConnectionOptions): ConnectionOptions {
  const isChosenByUser = tls.servername !== undefined && tls.servername !== seed;
  if (isChosenByUser) return tls;
  if (!isIP(host)) return { ...tls, servername: host };
  const check: typeof checkServerIdentity = (name, certificate) =>
    checkServerIdentity(name, certificate) && checkServerIdentity(host, certificate);
  return { checkServerIdentity: check, ...tls };
}

export function describeServer({ name, path, host, port }: RedisOptions): string {
  return name ? `Sentinel primary '${name}'` : (path ?? `${host}:${port}`);
}
