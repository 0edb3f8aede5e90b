/** One line of the report. */
export interface Row {
  work: string;
  /** Figures with their units, the peer's with its name. */
  weirgate: string;
  peer: string;
  /** weirgate's figure over the peer's. */
  ratio: number;
  /** Absent for a row that only informs. */
  target?: { atLeast: number } | { atMost: number };
}

export const ROUNDS = Number(process.env.ROUNDS ?? 5);

/** `ONLY=take` keeps the parts of a suite whose name has that word. */
export const isChosen = (name: string) => name.includes(process.env.ONLY ?? '');

export function median(values: number[]) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** Runs the contenders in turn, after one round of warm-up, and gives each one's results by round. */
export async function alternate<T>(contenders: Record<string, () => Promise<T>>) {
  const results = Object.fromEntries(Object.keys(contenders).map((name) => [name, [] as T[]]));
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [name, run] of Object.entries(contenders)) {
      const result = await run();
      if (round > 0) results[name].push(result);
    }
  }
  return results;
}

/** Each contender's median. */
export async function medians(contenders: Record<string, () => Promise<number>>) {
  const results = await alternate(contenders);
  return Object.fromEntries(Object.entries(results).map(([name, values]) => [name, median(values)]));
}

export function perSecond(rate: number) {
  return rate >= 1e6 ? `${(rate / 1e6).toFixed(2)}M/s` : `${(rate / 1e3).toFixed(rate < 1e5 ? 1 : 0)}k/s`;
}

export function formatRow({ work, weirgate, peer, ratio, target }: Row) {
  const [bound, isMet] = !target
    ? ['', true]
    : 'atLeast' in target
      ? [`≥ ${target.atLeast}×`, ratio >= target.atLeast]
      : [`≤ ${target.atMost.toFixed(2)}×`, ratio <= target.atMost];
  return `| ${work} | ${weirgate} | ${peer} | ${ratio.toFixed(2)}× | ${bound}${isMet ? '' : ' (missed)'} |`;
}
