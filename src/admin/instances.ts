import type { PageStore } from '../engine/page-store.ts';
import * as layout from '../telemetry/statistics/pages.ts';
import type { Instance } from './api.ts';

/** Adds those that fell silent a while ago without closing their store. Nothing is known of a silent one's traffic. */
export async function withLostInstances(pages: PageStore, recent: Instance[], now: number): Promise<Instance[]> {
  const seen = await pages.read([now - layout.LOST_MS, now].map(layout.lastSeenPage));
  const listed = new Set(recent.map(({ id }) => id));
  const lost = [...new Map(seen.flatMap((page) => [...page]))]
    .filter(([id]) => !listed.has(id))
    .map(([id, json]): Instance => {
      const { host, pid, startedAt, seenAt } = JSON.parse(json) as layout.InstanceRecord;
      return { id, host, pid, startedAt, seenAt, requestsPerSecond: 0, status: 'silent' };
    })
    .filter(({ seenAt }) => now - seenAt >= layout.MINUTE_MS && now - seenAt < layout.LOST_MS)
    .sort((a, b) => b.seenAt - a.seenAt);
  const quieted = recent.map((instance) =>
    instance.status === 'up' ? instance : { ...instance, requestsPerSecond: 0, latencyMs: undefined },
  );
  return [...quieted, ...lost];
}
