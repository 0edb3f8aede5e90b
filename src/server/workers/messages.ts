// What the primary process and its workers tell each other.
import type { Registry } from 'prom-client';

/** Set for a worker. Other programs, such as pm2, use node:cluster too. */
export const WORKER_VARIABLE = 'WEIRGATE_WORKER';

export type Metrics = Awaited<ReturnType<Registry['getMetricsAsJSON']>>;

export type ToWorker =
  /** `first` is the config that the server began with, and `latest` the one whose rules apply. */
  | { type: 'start'; first: string; latest: string; adminToken: string }
  | { type: 'reload'; text: string }
  | { type: 'drain' }
  | { type: 'send-metrics'; id: number }
  | { type: 'all-metrics'; id: number; text: string };

export type ToPrimary =
  | { type: 'ready' }
  | { type: 'listening'; urls: Record<string, string> }
  | { type: 'failed'; problem: string }
  | { type: 'metrics'; id: number; metrics: Metrics }
  | { type: 'send-all-metrics'; id: number };
