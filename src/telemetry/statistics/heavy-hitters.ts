import type { ClientRecord } from './pages.ts';

/** The first this many hits after a restart are all counted. The chance then halves with each further such run. */
const RUN = 1024;
const CAPACITY = 2048;

/** How many clients an instance reports: of all rules together, of each rule, and at most for the rules' sake. */
const TOP_OVERALL = 25;
const TOP_OF_RULE = 10;
const MOST_FOR_RULES = 75;

interface Hitter {
  readonly rule: string;
  readonly key: string;
  /** Since it was last dropped, so never an overcount of the samples. */
  count: number;
  /** What is left of `count` after the rounds of dropping. */
  surplus: number;
}

const clientId = (rule: string, key: string): string => `${rule.length}:${rule}${key}`;

/**
 * Finds the most frequent clients of a stream in fixed space (Misra-Gries). It looks at a random sample that grows
 * with the logarithm of the traffic, so that nearly every hit costs one decrement.
 */
export class HeavyHitters {
  readonly hitters = new Map<string, Hitter>();
  private countdown = 1;
  private weight = 1;
  /** How many hits the one that was last drawn stands for. */
  private drawnWeight = 1;
  private samples = 0;

  /** Notes a hit, and tells whether it is drawn for `sample`. */
  isDue(): boolean {
    return --this.countdown === 0 && this.draw();
  }

  /** Goes back to counting every hit. */
  restartSampling(): void {
    this.countdown = this.weight = 1;
    this.samples = 0;
  }

  /** An empty key names nobody. */
  sample(rule: string, key: string): void {
    if (key === '') return;
    const id = clientId(rule, key);
    let hitter = this.hitters.get(id);
    if (!hitter) {
      if (this.hitters.size >= CAPACITY) this.dropLighterHalf();
      this.hitters.set(id, (hitter = { rule, key, count: 0, surplus: 0 }));
    }
    hitter.count += this.drawnWeight;
    hitter.surplus += this.drawnWeight;
  }

  private draw(): true {
    this.drawnWeight = this.weight;
    if (++this.samples % RUN === 0) this.weight *= 2;
    // Geometric gaps give every hit the same chance, whatever rhythm the clients keep.
    this.countdown = 1 + ((Math.log(1 - Math.random()) / Math.log1p(-1 / this.weight)) | 0);
    return true;
  }

  private dropLighterHalf(): void {
    const surpluses = new Float64Array(this.hitters.size);
    let index = 0;
    for (const { surplus } of this.hitters.values()) surpluses[index++] = surplus;
    const median = surpluses.sort()[index >> 1];
    this.hitters.forEach((hitter, id) => {
      if ((hitter.surplus -= median) <= 0) this.hitters.delete(id);
    });
  }
}

/** The greatest by `measure`: of all rules together, and of each rule so that a busy one does not hide the rest. */
function leadersBy(records: ClientRecord[], measure: (record: ClientRecord) => number): ClientRecord[] {
  const ranked = records.filter((record) => measure(record) > 0).sort((a, b) => measure(b) - measure(a));
  const seen = new Map<string, number>();
  const byPlace = Array.from({ length: TOP_OF_RULE }, (): ClientRecord[] => []);
  for (const record of ranked) {
    const place = seen.get(record[0]) ?? 0;
    seen.set(record[0], place + 1);
    byPlace[place]?.push(record);
  }
  return [...ranked.slice(0, TOP_OVERALL), ...byPlace.flat().slice(0, MOST_FOR_RULES)];
}

/** The heaviest and the most refused of `records`: 200 at most. */
export function leaders(records: ClientRecord[]): ClientRecord[] {
  const heaviest = leadersBy(records, ([, , admitted, refused]) => admitted + refused);
  return [...new Set([...heaviest, ...leadersBy(records, ([, , , refused]) => refused)])];
}

/** Adds up the records of each client. */
export function mergeRecords(records: ClientRecord[]): ClientRecord[] {
  const sums = new Map<string, ClientRecord>();
  for (const [rule, key, admitted, refused] of records) {
    const id = clientId(rule, key);
    const [, , admittedBefore, refusedBefore] = sums.get(id) ?? [rule, key, 0, 0];
    sums.set(id, [rule, key, admittedBefore + admitted, refusedBefore + refused]);
  }
  return [...sums.values()];
}

/** Refusals are sampled apart, so that a few of them are counted exactly amid any amount of admitted traffic. */
export class TopClients {
  readonly admitted = new HeavyHitters();
  readonly refused = new HeavyHitters();

  /** Ends one period of sampling, and gives the leaders since the last `clear`. */
  collect(): ClientRecord[] {
    const { admitted, refused } = this;
    admitted.restartSampling();
    refused.restartSampling();
    const records: ClientRecord[] = [];
    admitted.hitters.forEach(({ rule, key, count }, id) => {
      records.push([rule, key, count, refused.hitters.get(id)?.count ?? 0]);
    });
    refused.hitters.forEach(({ rule, key, count }, id) => {
      if (!admitted.hitters.has(id)) records.push([rule, key, 0, count]);
    });
    return leaders(records);
  }

  clear(): void {
    this.admitted.hitters.clear();
    this.refused.hitters.clear();
  }
}
