import { rm } from 'node:fs/promises';
import type { Lock } from './lock.ts';
import { type Extent, LogFile } from './log-file.ts';

/** A file is written anew once it has grown by this much, and by as much as it began with. */
const LEAST_GROWTH = 2 ** 20;

interface Line {
  readonly text: string;
  readonly isOfSnapshot: boolean;
}

const bytesOf = (lines: readonly Line[]): Buffer => Buffer.from(lines.map(({ text }) => text).join(''));

/**
 * Appends records to a file, in order, and now and then replaces it with a snapshot. Records that come meanwhile go to
 * both files, so nobody waits for a snapshot.
 */
export class Journal {
  /** Undefined while the file lacks something, as after a failed write. Only a snapshot can mend that. */
  private current: LogFile | undefined;
  private next: LogFile | undefined;
  private unwritten: Line[] = [];
  private lastStep: Promise<unknown> = Promise.resolve();
  private rewriting: Promise<void> | undefined;

  /** `extent` is that of the file as it was read, if there was one. */
  constructor(
    private readonly path: string,
    extent: Extent | undefined,
    private readonly lock: Lock,
    private readonly snapshot: () => Iterable<unknown>,
  ) {
    this.current = extent && new LogFile(path, extent);
  }

  get isOvergrown(): boolean {
    const { length = 0, firstLength = 0 } = this.current?.extent ?? {};
    return length - firstLength > Math.max(LEAST_GROWTH, firstLength);
  }

  /** The change that it records must have been made already, so that no snapshot can miss it. */
  add(record: unknown, isOfSnapshot = false): void {
    if (this.current ?? this.next) this.unwritten.push({ text: `${JSON.stringify(record)}\n`, isOfSnapshot });
  }

  /** Hands what has been added to the system, which does not yet make it safe. */
  write(): Promise<void> {
    return this.inTurn(() => this.drain());
  }

  /** Resolves once all that has been added is on the disk. */
  async commit(): Promise<void> {
    const isWhole = await this.inTurn(async () => {
      await this.drain();
      await this.current?.commit();
      return this.current !== undefined;
    });
    if (isWhole) return;
    await this.rewrite();
    // That snapshot may have been about to end when the latest records came.
    await this.commit();
  }

  rewrite(): Promise<void> {
    return (this.rewriting ??= this.writeSnapshot().finally(() => (this.rewriting = undefined)));
  }

  async close(): Promise<void> {
    await this.rewriting?.catch(() => {});
    await this.inTurn(async () => this.dropFiles());
  }

  private async writeSnapshot(): Promise<void> {
    const temporary = `${this.path}.new`;
    await this.inTurn(async () => {
      this.lock.check();
      this.next = new LogFile(temporary);
    });
    try {
      for (const record of this.snapshot()) {
        this.add(record, true);
        await this.write();
      }
      await this.inTurn(async () => {
        await this.drain();
        if (!this.next) throw new Error('a write failed meanwhile');
        await this.next.replace(this.path);
        this.current?.close();
        [this.current, this.next] = [this.next, undefined];
      });
    } catch (error) {
      await rm(temporary, { force: true });
      throw error;
    }
  }

  private async drain(): Promise<void> {
    const lines = this.unwritten.splice(0);
    if (lines.length === 0) return;
    this.lock.check();
    await this.current?.append(bytesOf(lines.filter(({ isOfSnapshot }) => !isOfSnapshot)));
    await this.next?.append(bytesOf(lines));
  }

  private inTurn<T>(step: () => Promise<T>): Promise<T> {
    const result = this.lastStep.then(step);
    this.lastStep = result.catch(() => this.dropFiles());
    return result;
  }

  private dropFiles(): void {
    for (const file of [this.current, this.next]) file?.close();
    this.current = this.next = undefined;
    this.unwritten = [];
  }
}
