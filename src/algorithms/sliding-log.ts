import type { Algorithm } from './algorithm.ts';
import { sliding } from './sliding.ts';

/** Exact to the millisecond, in space that grows with the limit. */
export const slidingLog: Algorithm = sliding('l', (time) => time);
