import type { Engine } from '../../engine/engine.ts';
import type { StoreEvent } from '../../engine/events/event.ts';
import { minuteOf } from '../statistics/pages.ts';
import { Budget } from './budget.ts';
import { type HistoryEvent, type Stream, streamOf } from './logs.ts';
import { RefusalCounter } from './refusals.ts';
import { HistoryWriter } from './writer.ts';

const recorders = new WeakMap<Engine, HistoryRecorder>();

/** Keeps the history of what happens in this process, from the first call on. Undefined if telemetry is off. */
export function recordHistory(engine: Engine): HistoryRecorder | undefined {
  if (engine.telemetry && !recorders.has(engine))
    recorders.set(engine, new HistoryRecorder(engine, engine.telemetry.historyMs));
  return recorders.get(engine);
}

export class HistoryRecorder {
  readonly refusals: RefusalCounter;
  private readonly writer: HistoryWriter;
  /** For the streams that clients can flood, through a rule or through the application. */
  private readonly budgets: Partial<Record<Stream, Budget>> = {
    bans: new Budget(5000, 10),
    code: new Budget(20_000, 10),
  };
  /** The latest count of events that were past their budget, by type and rule. */
  private readonly unnamed = new Map<string, HistoryEvent>();

  constructor(
    private readonly engine: Engine,
    maxAgeMs: number,
  ) {
    this.writer = new HistoryWriter(engine, maxAgeMs);
    this.refusals = new RefusalCounter(() => engine.now());
    engine.events.recorder = (event) => this.record(event);
    engine.lastReports.add(() => {
      this.collectRefusals();
      return this.writer.close();
    });
  }

  /** Call it about once a second while refusals are being counted. */
  collectRefusals(): void {
    for (const event of this.refusals.collect(this.engine.now())) this.writer.write(event);
  }

  /** Sends all that this process knows. Never rejects. */
  flush(): Promise<void> {
    this.collectRefusals();
    return this.writer.flush();
  }

  private record(event: StoreEvent): void {
    const budget = event.key === undefined ? undefined : this.budgets[streamOf(event)];
    budget?.refill(event.at);
    this.writer.write(!budget || budget.spend() ? event : this.countUnnamed(event));
  }

  private countUnnamed({ at, type, rule, by, instance }: StoreEvent): HistoryEvent {
    const id = JSON.stringify([type, rule, by?.via]);
    let sum = this.unnamed.get(id);
    if (!sum || minuteOf(sum.at) !== minuteOf(at)) this.unnamed.set(id, (sum = { at, type, rule, by, instance }));
    sum.count = (sum.count ?? 0) + 1;
    return sum;
  }
}
