import { once } from 'node:events';
import { type IncomingMessage, type OutgoingHttpHeaders, request, type Server } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { open } from '../../support/server.ts';

export interface Call {
  method?: string;
  headers?: OutgoingHttpHeaders;
  body?: string;
  signal?: AbortSignal;
}

/** Sends targets exactly as they are written, each on a connection of its own. */
export function clientOf(where: { port: number } | { socketPath: string }) {
  async function send(path = '/', { body, ...call }: Call = {}) {
    const sent = request({ host: '127.0.0.1', ...where, path, agent: false, ...call }).end(body);
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    return { status: response.statusCode!, headers: response.headers, body: await text(response) };
  }

  /** The statuses of requests sent one after another. */
  async function statuses(...calls: (string | [string, Call])[]) {
    const found: number[] = [];
    for (const call of calls) found.push((await (typeof call === 'string' ? send(call) : send(...call))).status);
    return found;
  }

  /** Writes GET requests without waiting for answers. `hangUp` resolves once the server has closed its side too. */
  function pipeline(...paths: string[]) {
    const socket = connect({ host: '127.0.0.1', ...(where as { port: number }) }).on('error', () => {});
    socket.resume().write(paths.map((path) => `GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`).join(''));
    return { socket, hangUp: () => once(socket.end(), 'close') };
  }

  return { send, statuses, pipeline, url: 'port' in where ? `http://127.0.0.1:${where.port}` : '' };
}

/** Listens on a free loopback port until the test ends. */
export async function listen(server: Server) {
  const { port } = await open(server);
  return clientOf({ port });
}

/** Holds handlers until a test lets them go. */
export function latch() {
  let release!: () => void;
  const opened = new Promise<void>((resolve) => (release = resolve));
  const state = { entered: 0, open: release, wait: () => (state.entered++, opened) };
  return state;
}
