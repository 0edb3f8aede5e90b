import { type Algorithm, EXPIRES, USED } from './algorithm.ts';

/** No lease ends before this time. */
const FIRST_END = 3;
const WIDTH = 4;

/** Nobody knows when a holder will finish, so a refused caller is told to come back after this long. */
const RETRY_MS = 1000;

/** The id of the one lease that stands for the slots which other processes are known to hold. */
export const OTHERS_LEASE = -1;

type Leases = Map<number, { units: number; ends: number }>;

/** Leases by id. A holder in memory lives as long as the store does, so its lease needs no renewal. */
export const concurrency: Algorithm<Leases> = {
  code: 's',
  width: WIDTH,

  usage({ cells, extras }, slot, _terms, now) {
    const at = slot * WIDTH;
    const leases = extras[slot];
    if (leases && cells[at + FIRST_END] <= now) {
      cells[at + FIRST_END] = Infinity;
      for (const [id, { units, ends }] of leases) {
        if (ends > now) cells[at + FIRST_END] = Math.min(cells[at + FIRST_END], ends);
        else if (leases.delete(id)) cells[at + USED] -= units;
      }
    }
    return cells[at + USED];
  },

  add({ cells, extras }, slot, { lease }, amount, now) {
    const at = slot * WIDTH;
    const leases = (extras[slot] ??= new Map());
    const ends = now + lease!.holdMs;
    cells[at + FIRST_END] = leases.size > 0 ? Math.min(cells[at + FIRST_END], ends) : ends;
    cells[at + EXPIRES] = Math.max(cells[at + EXPIRES], ends);
    if (!leases.has(lease!.id)) cells[at + USED] += amount;
    leases.set(lease!.id, { units: amount, ends });
  },

  refund({ cells, extras }, slot, _terms, _amount, chargeId) {
    const leases = extras[slot];
    const lease = leases?.get(chargeId);
    cells[slot * WIDTH + USED] -= lease?.units ?? 0;
    if (lease && leases!.size === 1) extras[slot] = undefined;
    else leases?.delete(chargeId);
    if (cells[slot * WIDTH + USED] === 0) cells[slot * WIDTH + EXPIRES] = 0;
  },

  /** A lease is restored by charging it again. */
  restore() {},

  follow(counters, slot, terms, { used, at: now }, own) {
    const release = (id: number): void => this.refund(counters, slot, terms, 0, id, now);
    this.usage(counters, slot, terms, now);
    release(OTHERS_LEASE);
    // The holder of a receipt may have released a slot through another server.
    for (const id of counters.extras[slot]?.keys() ?? []) {
      if (counters.cells[slot * WIDTH + USED] <= used - own) break;
      release(id);
    }
    if (own > 0) this.add(counters, slot, terms, own, now);
    const others = used - counters.cells[slot * WIDTH + USED];
    const lease = { id: OTHERS_LEASE, holdMs: terms.limit.windowMs };
    if (others > 0) this.add(counters, slot, { ...terms, lease }, others, now);
    return others;
  },

  charges: () => [],
  groupOf: (chargeId) => chargeId,
  windowsAfterId: 0,
  copy: (leases) => new Map(leases),
  timing: () => 0,
  waitMs: () => RETRY_MS,
  chargeId: ({ lease }) => lease!.id,
  paceMs: () => 0,
};
