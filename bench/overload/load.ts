// Open-loop load: requests are sent on schedule, however the earlier ones fare.
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Stream {
  /** Requests a second. */
  rate: number;
  /** How long a request's work takes at this second of the run. */
  workMs: (second: number) => number;
  path?: string;
  /** Default: one of a thousand. */
  tenant?: string;
}

export interface Answer {
  stream: number;
  /** When it was due, and when it ended, in seconds. */
  sentAt: number;
  endedAt: number;
  isSuccess: boolean;
}

/** Keep-alive connections to one instance, opened as they are needed. */
class Connections {
  private readonly idle: Socket[] = [];
  private readonly all = new Map<Socket, ((isSuccess: boolean) => void) | undefined>();

  constructor(private readonly port: number) {}

  send(head: string, patienceMs: number, done: (isSuccess: boolean) => void) {
    let socket;
    do socket = this.idle.pop() ?? this.open();
    while (socket.destroyed);
    const timer = setTimeout(() => socket.resetAndDestroy(), patienceMs);
    this.all.set(socket, (isSuccess) => (clearTimeout(timer), done(isSuccess)));
    socket.write(head);
  }

  close() {
    for (const socket of this.all.keys()) socket.destroy();
  }

  private open() {
    const socket = connect({ port: this.port, host: '127.0.0.1', noDelay: true }).on('error', () => {});
    socket.on('data', (bytes) => {
      if (bytes.toString('latin1', 0, 5) !== 'HTTP/') return;
      this.all.get(socket)?.(bytes.toString('latin1', 9, 12) === '200');
      this.all.set(socket, undefined);
      this.idle.push(socket);
    });
    return socket.on('close', () => (this.all.get(socket)?.(false), this.all.delete(socket)));
  }
}

/** Arrivals are a Poisson process, spread at random over the ports. A client hangs up after `patienceMs`. */
export async function offer(ports: number[], streams: Stream[], seconds: number, patienceMs: number) {
  const instances = ports.map((port) => new Connections(port));
  const answers: Answer[] = [];
  const start = performance.now();
  const now = () => (performance.now() - start) / 1000;
  const gap = ({ rate }: Stream) => -Math.log(1 - Math.random()) / rate;
  const dueAt = streams.map(gap);
  let sent = 0;
  for (; now() < seconds; await sleep(1)) {
    streams.forEach(({ workMs, path = '/work', tenant }, stream) => {
      for (; dueAt[stream] <= now(); dueAt[stream] += gap(streams[stream])) {
        const sentAt = dueAt[stream];
        const key = tenant ?? Math.floor(1000 * Math.random());
        const head = `GET ${path}?ms=${workMs(sentAt).toFixed(2)} HTTP/1.1\r\nHost: a\r\nX-Tenant: ${key}\r\n\r\n`;
        instances[Math.floor(Math.random() * instances.length)].send(head, patienceMs, (isSuccess) =>
          answers.push({ stream, sentAt, endedAt: now(), isSuccess }),
        );
        sent++;
      }
    });
  }
  while (answers.length < sent) await sleep(20);
  for (const instance of instances) instance.close();
  return answers;
}
