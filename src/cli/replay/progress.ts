import { statSync } from 'node:fs';
import type { Progress } from '../../replay/thread.ts';
import { number } from '../../replay/wording.ts';

const QUIET_MS = 500;
const REDRAW_MS = 200;
const CLEAR_LINE = '\r\x1b[K';

/** NaN for a pipe. */
function sizeOf(path: string): number {
  const stats = path === '-' ? undefined : statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() ? stats.size : NaN;
}

/** One line on a terminal that is redrawn as a replay goes on. A short run shows nothing. */
export class ProgressLine {
  private readonly terminal: { write(text: string): unknown };
  private readonly clock: () => number;
  private readonly totalBytes: number;
  private readonly started: number;
  private nextDraw: number;
  private isDrawn = false;

  constructor(paths: readonly string[], terminal: { write(text: string): unknown }, clock = Date.now) {
    this.terminal = terminal;
    this.clock = clock;
    this.totalBytes = paths.reduce((sum, path) => sum + sizeOf(path), 0);
    this.started = clock();
    this.nextDraw = this.started + QUIET_MS;
  }

  show({ requests, bytesRead }: Progress): void {
    const now = this.clock();
    if (now < this.nextDraw) return;
    this.nextDraw = now + REDRAW_MS;
    this.isDrawn = true;
    const done = Math.min(1, bytesRead / this.totalBytes);
    const secondsLeft = Math.ceil((((now - this.started) / 1000) * (1 - done)) / done);
    const outlook = done > 0 ? `, ${Math.floor(100 * done)}%, ${number(secondsLeft)} s left` : '';
    this.terminal.write(`${CLEAR_LINE}Replayed ${number(requests)} requests${outlook}`);
  }

  clear(): void {
    if (this.isDrawn) this.terminal.write(CLEAR_LINE);
  }
}
