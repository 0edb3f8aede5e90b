// How the primary process and its workers call each other.
import type { EventEmitter } from 'node:events';
import type { Registry } from 'prom-client';
import type { ReceiptAnswer, ReceiptCall } from '../context.ts';

/** Set for a worker. Other programs, such as pm2, use node:cluster too. */
export const WORKER_VARIABLE = 'WEIRGATE_WORKER';

/** A call that takes longer is given up, as its process may be stuck or dead. */
const ANSWER_MS = 2000;

export type Metrics = Awaited<ReturnType<Registry['getMetricsAsJSON']>>;

export interface WorkerCalls {
  /** `first` is the config that the server began with, and `latest` the one whose rules apply. */
  start(settings: { first: string; latest: string; adminToken: string }): unknown;
  reload(text: string): unknown;
  drain(): unknown;
  metrics(): Promise<Metrics>;
  /** Undefined unless this worker issued the receipt. */
  useReceipt(call: ReceiptCall): Promise<ReceiptAnswer | undefined>;
}

export interface PrimaryCalls {
  ready(): unknown;
  listening(urls: Record<string, string>): unknown;
  failed(problem: string): unknown;
  allMetrics(): Promise<string>;
  useReceipt(call: ReceiptCall): Promise<ReceiptAnswer | undefined>;
}

type Calls<T> = Record<keyof T, (argument: never) => unknown>;
type Message = { id: number; name?: string; value: unknown };
type Endpoint = Pick<EventEmitter, 'on'> & { send(message: Message, done: () => void): unknown };

export class Channel<Own extends Calls<Own>, Other extends Calls<Other>> {
  private readonly awaited = new Map<number, (value: unknown) => void>();
  private lastId = 0;

  constructor(
    private readonly endpoint: Endpoint,
    own: Own,
  ) {
    endpoint.on('message', ({ id, name, value }: Message) => {
      if (name === undefined) return this.awaited.get(id)?.(value);
      const answer = (result?: unknown): void => this.send({ id, value: result });
      Promise.resolve(own[name as keyof Own](value as never)).then(answer, () => answer());
    });
  }

  /** Resolves to undefined if the call fails, or is not answered in time. */
  call<Name extends keyof Other & string>(
    name: Name,
    value?: Parameters<Other[Name]>[0],
    timeoutMs = ANSWER_MS,
  ): Promise<Awaited<ReturnType<Other[Name]>> | undefined> {
    const id = ++this.lastId;
    return new Promise((resolve) => {
      const end = (result?: unknown): void => {
        clearTimeout(timer);
        this.awaited.delete(id);
        resolve(result as never);
      };
      const timer = setTimeout(end, timeoutMs).unref();
      this.awaited.set(id, end);
      this.send({ id, name, value });
    });
  }

  private send(message: Message): void {
    // The end of either process is dealt with where it is noticed.
    this.endpoint.send(message, () => {});
  }
}
