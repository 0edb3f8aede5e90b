import type { Engine } from '../engine/engine.ts';
import { reporterOf } from './statistics/reporter.ts';
import { traceLimiters } from './traces.ts';

/** Starts the telemetry of a store's limiters, unless it is switched off. A second call changes nothing. */
export function watchLimiters(engine: Engine): void {
  traceLimiters(engine);
  // Only on a shared store can an operator's tools, in another process, read the statistics and the history.
  if (engine.remote) reporterOf(engine);
}
