const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** `npx` passes on the signal that the terminal has sent already, so one Ctrl-C can arrive twice. */
const ECHO_MS = 1000;

/** Gives `work` a signal that aborts on Ctrl-C or SIGTERM, so that it can end in order. A second one ends the process. */
export async function interruptibly<T>(work: (interrupted: AbortSignal) => Promise<T>): Promise<T> {
  const interruption = new AbortController();
  let firstAt: number | undefined;
  function interrupt(): void {
    if (firstAt === undefined) {
      firstAt = performance.now();
      interruption.abort();
    } else if (performance.now() - firstAt > ECHO_MS) {
      console.error('weirgate: not waiting any longer. `weirgate imports` shows what was done.');
      process.exit(1);
    }
  }
  for (const signal of SIGNALS) process.on(signal, interrupt);
  try {
    return await work(interruption.signal);
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
  }
}
