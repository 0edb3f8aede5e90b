// Node has no lock that the system frees when its process dies. So a lock file names its holder, who touches it each
// second. A process that cannot ask after that holder, as in another container, watches for the touch instead.
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, readlinkSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { WeirgateError } from '../../../common/errors.ts';

const TOUCH_MS = 1000;
const SILENT_MS = 4000;
/** After this long without a touch, a process with the holder's id is taken for another program. */
const ABANDONED_MS = 30_000;
const POLL_MS = 50;

const NO_ROOM = ['ENOSPC', 'EDQUOT', 'EFBIG'];

const PID_NAMESPACE = '/proc/self/ns/pid';

/** Within this, a process id means one process. */
function place(): string {
  return `${hostname()}/${existsSync(PID_NAMESPACE) ? readlinkSync(PID_NAMESPACE) : ''}`;
}

/** A process that has died keeps its id until its parent reaps it. Linux shows that as the state Z. */
function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0) && !/\) Z [^)]*$/.test(contentOf(`/proc/${pid}/stat`));
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

function touchedAt(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

function isTouchedSoon(path: string): boolean {
  const last = touchedAt(path);
  const until = performance.now() + Math.min(SILENT_MS, last + SILENT_MS - Date.now());
  while (performance.now() < until && touchedAt(path) === last)
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MS);
  return touchedAt(path) > last;
}

function isHeldHere(path: string, pid: number): boolean {
  const ageMs = Date.now() - touchedAt(path);
  // Under its own id is another store of this process, or else an earlier container's, or one that still runs.
  if (pid === process.pid) return ageMs < 1000 * process.uptime() || isTouchedSoon(path);
  return isRunning(pid) && ageMs < ABANDONED_MS;
}

function contentOf(path: string): string {
  return existsSync(path) ? readFileSync(path, 'utf8') : '';
}

/** Keeps every other store off one state file. */
export class Lock {
  private readonly path: string;
  private readonly text = [process.pid, place(), randomUUID()].join('\n');
  private readonly timer: NodeJS.Timeout;

  /** Throws if another store has the file. */
  constructor(private readonly file: string) {
    this.path = `${file}.lock`;
    const found = contentOf(this.path);
    const [pid, where] = found.split('\n');
    const isHeld = where === place() ? isHeldHere(this.path, Number(pid)) : isTouchedSoon(this.path);
    if (isHeld) throw this.inUse(pid ? `process ${pid}` : 'another process');
    try {
      this.takeFrom(found);
    } catch (error) {
      const { code = '' } = error as NodeJS.ErrnoException;
      if (code === 'EEXIST') throw this.inUse('another process');
      // A full disk is no reason not to start. The lock is written once there is room.
      if (!NO_ROOM.includes(code)) throw error;
    }
    this.timer = setInterval(() => this.touch(), TOUCH_MS).unref();
  }

  /** Throws if another process has taken the file over, as when this one was suspended for long. */
  check(): void {
    const found = contentOf(this.path);
    if (found === '') writeFileSync(this.path, this.text);
    else if (found !== this.text) throw new Error('another process has taken it over');
  }

  release(): void {
    clearInterval(this.timer);
    if ([this.text, ''].includes(contentOf(this.path))) rmSync(this.path, { force: true });
  }

  /** Processes that start together all find the lock free, so a second file lets one of them at a time take it. */
  private takeFrom(found: string): void {
    const turn = `${this.path}.taking`;
    if (existsSync(turn) && Date.now() - touchedAt(turn) > SILENT_MS) rmSync(turn, { force: true });
    writeFileSync(turn, '', { flag: 'wx' });
    try {
      if (contentOf(this.path) !== found) throw this.inUse('another process');
      writeFileSync(this.path, this.text);
    } finally {
      rmSync(turn, { force: true });
    }
  }

  private touch(): void {
    try {
      this.check();
      utimesSync(this.path, new Date(), new Date());
    } catch {
      // The next write meets the same trouble, and reports it.
    }
  }

  private inUse(holder: string): WeirgateError {
    const fix = `Stop that one, or give each its own stateFile. To share state, use Redis.`;
    return new WeirgateError('STATE_FILE_IN_USE', `${this.file} is in use by ${holder}. ${fix}`);
  }
}
