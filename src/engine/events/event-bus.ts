import type { EventEmitter } from 'node:events';
import { hostname } from 'node:os';
import type { Clock } from '../../options/store.ts';
import { EVENT_TYPES, type EventDetails, type StoreEvent, type StoreEvents } from './event.ts';

const EVENT_NAMES: readonly unknown[] = [...EVENT_TYPES, 'event'];

let instance: string | undefined;

/** Carries the events of one store object, in this process. */
export class EventBus {
  /** Each is told of an event once, when it is complete. They must not throw. */
  readonly observers = new Set<(event: StoreEvent) => void>();
  /** Is told of an event at once, and again whenever it grows, as an import does. */
  recorder: ((event: StoreEvent) => void) | undefined;

  constructor(private readonly clock: Clock) {}

  /** If not, no event need be made. */
  get isHeard(): boolean {
    return this.recorder !== undefined || this.observers.size > 0;
  }

  emit(details: EventDetails): void {
    if (!this.isHeard) return;
    const event = this.create(details);
    this.recorder?.(event);
    this.announce(event);
  }

  create(details: EventDetails): StoreEvent {
    const given = Object.entries(details).filter(([, value]) => value !== undefined);
    instance ??= `${hostname()}:${process.pid}`;
    return { at: this.clock(), ...(Object.fromEntries(given) as EventDetails), instance };
  }

  announce(event: StoreEvent): void {
    for (const observe of this.observers) observe(event);
  }

  /** Has a store emit the events, from its first listener on. */
  forwardTo(store: Pick<EventEmitter, 'on'> & Pick<EventEmitter<StoreEvents>, 'emit'>): void {
    // Listeners run apart from the engine and on a copy, so that none can disturb a decision or the history.
    const forward = (event: StoreEvent): void =>
      queueMicrotask(() => {
        const copy = structuredClone(event);
        for (const name of [event.type, 'event'] as const) {
          try {
            store.emit(name, copy);
          } catch (error) {
            process.emitWarning(`a listener for '${name}' threw ${String(error)}`, 'WeirgateWarning');
          }
        }
      });
    store.on('newListener', (name) => EVENT_NAMES.includes(name) && this.observers.add(forward));
  }
}
