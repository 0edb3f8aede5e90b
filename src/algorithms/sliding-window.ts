import type { Algorithm } from './algorithm.ts';
import { sliding } from './sliding.ts';

/** At most 61 entries a key: a hit is never released early, and at most a sixtieth of the window late. */
export const slidingWindow: Algorithm = sliding('w', (time, windowMs) => Math.floor((time * 60) / windowMs));
