import { Redis, type RedisOptions } from 'ioredis';

const ASK_TIMEOUT_MS = 500;

/** Asks one sentinel. A sentinel that does not answer knows of no failover. */
async function knowsOfFailover(
  server: RedisOptions,
  { host, port }: { host?: string; port?: number },
): Promise<boolean> {
  const sentinel = new Redis({
    host,
    port,
    username: server.sentinelUsername,
    password: server.sentinelPassword,
    tls: server.sentinelTLS,
    protocol: 2,
    replyMapping: 'legacy',
    enableReadyCheck: false,
    retryStrategy: null,
    connectTimeout: ASK_TIMEOUT_MS,
    commandTimeout: ASK_TIMEOUT_MS,
    disconnectTimeout: 50,
  }).on('error', () => {});
  try {
    return String(await sentinel.call('sentinel', 'master', server.name!)).includes('failover_in_progress');
  } catch {
    return false;
  } finally {
    sentinel.disconnect();
  }
}

/** Whether the sentinels are replacing the primary. It goes on taking writes meanwhile, and they are lost. */
export async function isFailingOver(server: RedisOptions): Promise<boolean> {
  return (await Promise.all((server.sentinels ?? []).map((sentinel) => knowsOfFailover(server, sentinel)))).includes(
    true,
  );
}
