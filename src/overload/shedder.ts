import { inField } from '../common/errors.ts';
import { PRIORITIES, type Priority } from '../common/priorities.ts';
import { checkOptions, checkSignal, expected, readChoice } from '../common/values.ts';
import type { Duration } from '../options/duration.ts';
import { shedderSchema } from '../options/overload.ts';
import { readOptions } from '../options/schema.ts';
import { AdmissionControl, type LoadStatus, retryAfterShedding } from './admission-control.ts';
import type { Slot } from './slots.ts';

export interface ShedderOptions {
  /** The longest that `enter` waits. Default: `'250ms'`. */
  maxWait?: Duration;
  /** A shadow lets everything through at once, and counts what it would have shed. */
  mode?: 'enforce' | 'shadow';
  /** Labels its metrics. Default: `'default'`. */
  name?: string;
}

export interface EnterOptions {
  /** Default: `'normal'`. */
  priority?: Priority;
  /** Stops the wait: `enter` then rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** Permission to do one piece of work, or its refusal. */
export interface Pass {
  readonly allowed: boolean;
  /** 0 if allowed. */
  readonly retryAfterMs: number;
  /** Call it when the work has ended. `failed` says that what you protect gave an error. Further calls do nothing. */
  release(outcome?: { failed?: boolean }): void;
  [Symbol.dispose](): void;
  [Symbol.asyncDispose](): Promise<void>;
}

/** Keeps work within a capacity that it finds by itself. */
export interface Shedder {
  /** `key` is whom the work is for. Of equal priorities, the key that has had least goes first. */
  enter(key?: string | number | bigint, options?: EnterOptions): Promise<Pass>;
  status(): LoadStatus;
  /** @internal */
  readonly admissionControl: AdmissionControl;
}

const DISPOSED = Promise.resolve();

class SlotPass implements Pass {
  readonly allowed: boolean;
  readonly retryAfterMs: number;
  readonly #slot: Slot | undefined;

  constructor(slot: Slot | undefined) {
    this.allowed = slot !== undefined;
    this.retryAfterMs = slot ? 0 : retryAfterShedding();
    this.#slot = slot;
  }

  release(outcome?: { failed?: boolean }): void {
    this.#slot?.release(outcome?.failed ? 'failed' : 'succeeded');
  }

  [Symbol.dispose](): void {
    this.release();
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.release();
    return DISPOSED;
  }
}

const ENTER_FIELDS = ['priority', 'signal'];

function checkArguments(key: unknown, options: EnterOptions | undefined): void {
  if (typeof key !== 'string' && typeof key !== 'number' && typeof key !== 'bigint')
    throw expected('text or a number as the key', key, 'INVALID_KEY');
  if (options === undefined) return;
  checkOptions(options, ENTER_FIELDS);
  const { priority = 'normal', signal } = options;
  if (!PRIORITIES.includes(priority)) inField('priority', () => readChoice(priority, PRIORITIES));
  checkSignal(signal);
  signal?.throwIfAborted();
}

export function createShedder(options: ShedderOptions = {}): Shedder {
  const { name, maxWait, mode } = readOptions(shedderSchema, options);
  const control = new AdmissionControl({ name, maxWaitMs: maxWait, isShadow: mode === 'shadow' });

  async function wait(key: string, { priority = 'normal', signal }: EnterOptions = {}): Promise<Pass> {
    const slot = await control.wait({ key, priority, isGone: () => signal?.aborted ?? false });
    if (!slot) signal?.throwIfAborted();
    return new SlotPass(slot);
  }

  return {
    admissionControl: control,
    status: () => control.status(),
    async enter(key = '', enterOptions) {
      checkArguments(key, enterOptions);
      const slot = control.tryEnter();
      return slot ? new SlotPass(slot) : await wait(String(key), enterOptions);
    },
  };
}
