import type { Algorithm } from './algorithm.ts';
import { concurrency } from './concurrency.ts';
import { distinct } from './distinct.ts';
import { fixedWindow } from './fixed-window.ts';
import { slidingLog } from './sliding-log.ts';
import { slidingWindow } from './sliding-window.ts';
import { tokenBucket } from './token-bucket.ts';

export const algorithms = {
  'sliding-window': slidingWindow,
  'sliding-log': slidingLog,
  'fixed-window': fixedWindow,
  'token-bucket': tokenBucket,
  calendar: { ...fixedWindow, code: 'c' },
  concurrency: concurrency as Algorithm,
  distinct: distinct as Algorithm,
} satisfies Record<string, Algorithm>;

export type AlgorithmName = keyof typeof algorithms;
