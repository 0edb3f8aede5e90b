import { setTimeout as sleep } from 'node:timers/promises';

/** Asks until the answer is truthy, and gives the milliseconds that took. An error counts as a no. */
export async function until(ask: () => unknown, timeoutMs = 20_000) {
  const start = performance.now();
  for (let cause: unknown; ; await sleep(10)) {
    try {
      if (await ask()) return performance.now() - start;
    } catch (error) {
      cause = error;
    }
    if (performance.now() - start > timeoutMs) throw new Error(`Never came true: ${ask.toString()}`, { cause });
  }
}
