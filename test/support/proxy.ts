import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';

/** A TCP proxy in front of a loopback port, which can lose, delay or replace replies, and cut the line or leave it half open. */
export async function startProxy(port: number) {
  const sockets = new Set<Socket>();
  const silent = new WeakSet<Socket>();
  const proxy = {
    url: '',
    /** The reply to the next request that contains this is lost, with its connection. */
    loseReplyTo: undefined as string | undefined,
    delayMs: 0,
    /** Every request is answered with this error, and Redis does not get it. */
    errorReply: undefined as string | undefined,
    isCut: false,
    /** The connections that are open pass nothing from now on. New ones work. */
    silence() {
      for (const socket of sockets) silent.add(socket);
    },
    cut() {
      proxy.isCut = true;
      for (const socket of sockets) socket.destroy();
    },
  };
  const server = createServer((client) => {
    if (proxy.isCut) return void client.destroy();
    const upstream = connect(port, '127.0.0.1');
    let isDoomed = false;
    let replies: Promise<unknown> = Promise.resolve();
    for (const socket of [client, upstream]) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => {}).on('close', () => [client, upstream].map((each) => each.destroy()));
    }
    client.on('data', (bytes) => {
      if (silent.has(client)) return;
      const commands = proxy.errorReply ? bytes.toString('latin1').match(/(^|\n)\*\d+\r\n\$/g) : undefined;
      if (proxy.errorReply) return void client.write(`-${proxy.errorReply}\r\n`.repeat(commands?.length ?? 0));
      if (proxy.loseReplyTo && bytes.includes(proxy.loseReplyTo)) [isDoomed, proxy.loseReplyTo] = [true, undefined];
      upstream.write(bytes);
    });
    upstream.on('data', (bytes) => {
      if (isDoomed) return void client.destroy();
      // In order, even when the delay shrinks.
      replies = Promise.all([replies, proxy.delayMs > 0 && sleep(proxy.delayMs)]).then(
        () => silent.has(client) || client.write(bytes),
      );
    });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  proxy.url = `redis://127.0.0.1:${(server.address() as AddressInfo).port}`;
  onTestFinished(() => {
    proxy.cut();
    server.close();
  });
  return proxy;
}
