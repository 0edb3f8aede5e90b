import type { Engine } from '../../engine/engine.ts';

/** The stores on which this process enforces a policy with telemetry off, so that no report tells of it. */
export const enforcingUnreported = new WeakSet<Engine>();
