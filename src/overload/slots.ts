import type { Usage } from './fair-queue.ts';

/** Tells of a request that waits for its client. */
export interface Progress {
  readonly isAnswering?: boolean;
  readonly isUploading: boolean;
}

/** One running request. */
export class Slot {
  progress: Progress | undefined = undefined;
  previous: Slot | undefined = undefined;
  next: Slot | undefined = undefined;
  isHeld = true;

  constructor(
    private readonly owner: { release(slot: Slot, outcome: WorkOutcome): void },
    readonly startedAt: number,
    /** How many ran when it began, itself included. */
    readonly concurrency: number,
    /** Its client's, if it came through the queue. */
    readonly usage: Usage | undefined,
  ) {}

  /** Only the first call counts. */
  release(outcome: WorkOutcome): void {
    if (this.isHeld) this.owner.release(this, outcome);
  }
}

/** `unknown` is for a request that says nothing of the service's capacity, such as one that never reached it. */
export type WorkOutcome = 'succeeded' | 'failed' | 'unknown';

/** The running requests, as a linked list, which costs less for each than a `Set`. */
export class Slots {
  size = 0;
  private newest: Slot | undefined;

  add(slot: Slot): Slot {
    this.size++;
    slot.previous = this.newest;
    if (this.newest) this.newest.next = slot;
    return (this.newest = slot);
  }

  delete(slot: Slot): void {
    const { previous, next } = slot;
    this.size--;
    if (previous) previous.next = next;
    if (next) next.previous = previous;
    else this.newest = previous;
    slot.isHeld = false;
    slot.previous = slot.next = slot.progress = undefined;
  }

  filter(isChosen: (slot: Slot) => boolean | undefined): Slot[] {
    const found: Slot[] = [];
    for (let slot = this.newest; slot; slot = slot.previous) if (isChosen(slot)) found.push(slot);
    return found;
  }
}
