import { randomBytes } from 'node:crypto';
import type { Engine } from '../../engine/engine.ts';
import type { LogUpdate } from '../../engine/log-store.ts';
import { type HistoryEvent, type HistoryLine, logFor, MAX_LINES, type Stream, streamOf, STREAMS } from './logs.ts';

/** Events gather for this long before they are sent. */
const GATHER_MS = 50;
const RETRY_MS = 1000;
const LINES_PER_TRIP = 250;

/** In a long outage each stream keeps this many events, and drops later ones. */
const MAX_WAITING = 20_000;

/** The rarest first, so that a flood holds up no operator's change. */
const SENDING_ORDER = (Object.keys(STREAMS) as Stream[]).reverse();

interface Placed {
  readonly id: string;
  readonly log: string;
  /** The texts of the event that the log may hold. */
  texts: string[];
}

/** Takes events to the store's logs. They wait out an outage, and one that is sent twice is stored once. */
export class HistoryWriter {
  private readonly prefix = randomBytes(6).toString('base64url');
  private readonly waiting = new Map(SENDING_ORDER.map((stream) => [stream, new Set<HistoryEvent>()]));
  private readonly placed = new WeakMap<HistoryEvent, Placed>();
  private serial = 0;
  private timer: NodeJS.Timeout | undefined;
  private sending = Promise.resolve();
  private isClosed = false;

  constructor(
    private readonly engine: Engine,
    private readonly maxAgeMs: number,
  ) {}

  /** An event that has changed may be given again, and then replaces what was stored of it. */
  write(event: HistoryEvent): void {
    const waiting = this.waiting.get(streamOf(event))!;
    if (waiting.size < MAX_WAITING) waiting.add(event);
    this.sendIn(GATHER_MS);
  }

  /** Never rejects: what cannot be sent is tried again. */
  flush(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    return (this.sending = this.sending.then(() => this.sendAll()).catch(() => this.sendIn(RETRY_MS)));
  }

  close(): Promise<void> {
    this.isClosed = true;
    return this.flush();
  }

  private sendIn(delayMs: number): void {
    if (!this.isClosed) this.timer ??= setTimeout(() => void this.flush(), delayMs).unref();
  }

  private async sendAll(): Promise<void> {
    for (const [stream, waiting] of this.waiting) {
      const events = [...waiting];
      for (let at = 0; at < events.length; at += LINES_PER_TRIP) {
        const slice = events.slice(at, at + LINES_PER_TRIP);
        for (const event of slice) waiting.delete(event);
        try {
          await this.send(stream, slice);
        } catch (error) {
          for (const event of slice) waiting.add(event);
          throw error;
        }
      }
    }
  }

  private async send(stream: Stream, events: HistoryEvent[]): Promise<void> {
    const updates = new Map<string, { log: string; add: LogUpdate['add'][number][]; remove: string[] }>();
    const sent = events.map((event) => {
      const placed = this.place(stream, event);
      const text = JSON.stringify({ ...event, id: placed.id } satisfies HistoryLine);
      const former = placed.texts.filter((other) => other !== text);
      placed.texts = [...former, text];
      const update = updates.get(placed.log) ?? { log: placed.log, add: [], remove: [] };
      update.add.push([event.at, text]);
      update.remove.push(...former);
      updates.set(placed.log, update);
      return placed;
    });
    const { engine, maxAgeMs } = this;
    await engine.logs.write([...updates.values()], { maxLines: MAX_LINES, maxAgeMs }, engine.now());
    for (const placed of sent) placed.texts = placed.texts.slice(-1);
  }

  private place(stream: Stream, event: HistoryEvent): Placed {
    if (!this.placed.has(event)) {
      // Ids sort in the order of their making, which tells apart the events of one millisecond.
      const id = this.prefix + (this.serial++).toString(36).padStart(6, '0');
      this.placed.set(event, { id, log: logFor(stream, event.key), texts: [] });
    }
    return this.placed.get(event)!;
  }
}
