import { createHmac, randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import type { StoreEvent } from '../engine/events/event.ts';
import type { WebhookConfig } from './config/webhook.ts';

const GATHER_MS = 1000;
const BATCH_SIZE = 500;
const TIMEOUT_MS = 5000;
const LONGEST_PAUSE_MS = 30_000;
/** The last batches get this long when the server stops. */
const CLOSING_MS = 2000;

/** Of automatic bans, and as many of all other events, so that a flood of bans drops no operator's change. */
const MAX_WAITING = 5000;

/** After any other 4xx the same body would only be refused again. */
const RETRIED_4XX = [401, 403, 404, 408, 429];

interface Delivery {
  readonly id: string;
  readonly body: string;
  readonly size: number;
  /** How many dropped events its body reports. */
  readonly dropped: number;
}

/** Posts events in batches, one request at a time. Nothing waits for the receiver, and memory is bounded. */
export class Webhook {
  private readonly automatic: StoreEvent[] = [];
  private readonly others: StoreEvent[] = [];
  private dropped = 0;
  /** It is sent again as it is until the receiver takes it. */
  private delivery: Delivery | undefined;
  private failures = 0;
  private timer: NodeJS.Timeout | undefined;
  private sending: Promise<void> | undefined;
  private isClosing = false;
  private readonly stopped = new AbortController();

  constructor(
    private readonly config: WebhookConfig,
    private readonly log: Logger,
    private readonly count: (outcome: 'delivered' | 'dropped', events: number) => void,
  ) {}

  add(event: StoreEvent): void {
    if (this.config.events && !this.config.events.includes(event.type)) return;
    const queue = event.by?.via === 'rule' ? this.automatic : this.others;
    if (queue.length < MAX_WAITING) queue.push(event);
    else this.drop(1);
    this.schedule();
  }

  async close(): Promise<void> {
    this.isClosing = true;
    clearTimeout(this.timer);
    const deadline = setTimeout(() => this.stopped.abort(), CLOSING_MS);
    await this.sending;
    await this.sendAll();
    clearTimeout(deadline);
  }

  private get isEmpty(): boolean {
    return !this.delivery && this.automatic.length + this.others.length === 0;
  }

  private schedule(): void {
    if (this.timer || this.isClosing || this.isEmpty) return;
    const send = (): void => {
      this.sending = this.sendAll().then(() => {
        this.timer = undefined;
        this.schedule();
      });
    };
    this.timer = setTimeout(send, Math.min(LONGEST_PAUSE_MS, GATHER_MS * 2 ** this.failures)).unref();
  }

  /** Stops at the first failure. Never rejects. */
  private async sendAll(): Promise<void> {
    while (!this.isEmpty) {
      const delivery = (this.delivery ??= this.nextDelivery());
      const answer = await this.post(delivery);
      const isTaken = typeof answer === 'number' && answer < 300;
      const isRefused = typeof answer === 'number' && answer >= 400 && answer < 500 && !RETRIED_4XX.includes(answer);
      if (isTaken) this.count('delivered', delivery.size);
      if (isRefused) {
        this.dropped += delivery.dropped;
        this.drop(delivery.size);
      }
      if (isTaken || isRefused) this.delivery = undefined;
      if (!isTaken) {
        // The URL may hold a secret, so it is never logged.
        if (this.failures++ === 0) this.log.warn({ cause: answer }, 'the webhook failed');
        return;
      }
      if (this.failures > 0) this.log.info('the webhook works again');
      this.failures = 0;
      if (!this.isClosing && this.automatic.length + this.others.length < BATCH_SIZE) return;
    }
  }

  private drop(events: number): void {
    this.dropped += events;
    this.count('dropped', events);
  }

  private nextDelivery(): Delivery {
    const first = this.others.splice(0, BATCH_SIZE);
    const events = [...this.automatic.splice(0, BATCH_SIZE - first.length), ...first].sort((a, b) => a.at - b.at);
    const { dropped } = this;
    this.dropped = 0;
    return { id: randomUUID(), body: JSON.stringify({ events, dropped }), size: events.length, dropped };
  }

  /** Gives the status, or why there was none. */
  private async post({ id, body }: Delivery): Promise<number | string> {
    const { url, token, secret } = this.config;
    const headers = {
      'content-type': 'application/json',
      'weirgate-delivery': id,
      ...(token && { authorization: `Bearer ${token}` }),
      ...(secret && { 'weirgate-signature': `sha256=${createHmac('sha256', secret).update(body).digest('hex')}` }),
    };
    const request = new AbortController();
    const abort = (): void => request.abort();
    const timer = setTimeout(abort, this.stopped.signal.aborted ? 0 : TIMEOUT_MS);
    this.stopped.signal.addEventListener('abort', abort);
    try {
      const response = await fetch(url, { method: 'POST', headers, body, redirect: 'manual', signal: request.signal });
      await response.body?.cancel();
      return response.status;
    } catch (error) {
      if (request.signal.aborted) return 'no answer in time';
      return ((error as Error).cause as NodeJS.ErrnoException | undefined)?.code ?? 'the request failed';
    } finally {
      clearTimeout(timer);
      this.stopped.signal.removeEventListener('abort', abort);
    }
  }
}
