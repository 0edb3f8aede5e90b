import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';

/** A TCP proxy in front of a loopback port, which can lose or delay replies and cut the line. */
export async function startProxy(port: number) {
  const sockets = new Set<Socket>();
  const proxy = {
    url: '',
    /** The reply to the next request that contains this is lost, with its connection. */
    loseReplyTo: undefined as string | undefined,
    delayMs: 0,
    isCut: false,
    cut() {
      proxy.isCut = true;
      for (const socket of sockets) socket.destroy();
    },
  };
  const server = createServer((client) => {
    if (proxy.isCut) return void client.destroy();
    const upstream = connect(port, '127.0.0.1');
    let isDoomed = false;
    for (const socket of [client, upstream]) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => {}).on('close', () => [client, upstream].map((each) => each.destroy()));
    }
    client.on('data', (bytes) => {
      if (proxy.loseReplyTo && bytes.includes(proxy.loseReplyTo)) [isDoomed, proxy.loseReplyTo] = [true, undefined];
      upstream.write(bytes);
    });
    upstream.on('data', (bytes) =>
      isDoomed ? client.destroy() : setTimeout(() => client.write(bytes), proxy.delayMs),
    );
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  proxy.url = `redis://127.0.0.1:${(server.address() as AddressInfo).port}`;
  onTestFinished(() => {
    proxy.cut();
    server.close();
  });
  return proxy;
}
