import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { LIST_SHARD, slotOf, TAGS } from '../../src/stores/redis/keyspace.ts';
import { describeConformance } from '../engine/conformance.ts';
import { RedisCluster } from '../support/cluster.ts';
import { shared, watched } from '../support/faults.ts';
import { freePort } from '../support/ports.ts';
import { admitted, openRedis, times } from '../support/stores.ts';
import { until } from '../support/until.ts';

async function ownCluster() {
  const cluster = new RedisCluster(['cluster-node-timeout 1000']);
  onTestFinished(() => cluster.stop());
  return cluster.start();
}

describe('a steady Cluster', () => {
  const cluster = new RedisCluster();
  beforeAll(() => cluster.start());
  afterAll(() => cluster.stop());

  describeConformance('Cluster', (clock) => openRedis({ cluster: cluster.urls, clock }));

  it('puts each shard in the slot that the store expects', async () => {
    for (const [shard, tag] of TAGS.entries())
      expect(await cluster.masters[0].call('cluster', 'keyslot', tag)).toBe(slotOf(shard));
  });

  it('spreads keys over all masters, even when the first seed is dead', async () => {
    const { limiter, events } = watched({ cluster: [`redis://127.0.0.1:${await freePort()}`, cluster.urls[1]] });
    await times(3000, (index) => limiter.take(`user:${index}`));
    for (const master of cluster.masters)
      expect((await master.call('keys', 'weirgate:*user:*')).length).toBeGreaterThan(800);
    expect(events).toEqual([]);
  });

  it('never over-admits limits in different slots, and leaves a refused call uncharged', async () => {
    const { limiter } = watched({ cluster: cluster.urls }, { limits: { user: '5/h', org: '40/h' } });
    const decisions = await times(200, (index) => limiter.take({ user: `u${Math.floor(index / 10)}`, org: 'o' }));
    const peeks = await times(20, (index) => limiter.peek({ user: `u${index}`, org: 'o' }));
    expect(admitted(decisions)).toBe(40);
    expect(peeks.reduce((sum, { limits }) => sum + 5 - limits.user.remaining, 0)).toBe(40);
  });

  it('is named as the mistake when given as a url', async () => {
    await expect(watched({ url: cluster.urls[0] }).store.ready()).rejects.toThrow(/use the cluster option/);
  });
});

describe('a changing Cluster', () => {
  it('stays exact while slots move under load', async () => {
    const cluster = await ownCluster();
    const [first, second, third] = cluster.masters;
    const { limiter, events } = watched({ cluster: cluster.urls }, { limits: { hour: '100000/h', day: '100000/d' } });
    await limiter.ban('banned');
    let rounds = 0;
    const load = async () => {
      rounds++;
      expect(
        (await times(400, (index) => limiter.take(`k${index}`))).filter(
          ({ allowed, degraded }) => !allowed || degraded,
        ),
      ).toEqual([]);
    };
    await load();
    for (const shard of [0, 1]) await cluster.moveSlot(slotOf(shard), first, second, load);
    await cluster.moveSlot(slotOf(LIST_SHARD), third, first, load);
    await limiter.ban('later');

    const used = await times(400, async (index) =>
      Object.values((await limiter.peek(`k${index}`)).limits).map(({ remaining }) => 100_000 - remaining),
    );
    expect([new Set(used.flat()), events]).toEqual([new Set([rounds]), []]);
    expect(admitted([await limiter.take('banned'), await limiter.take('later')])).toBe(0);
  });

  it('gives a new process the bans while their slot is moving', async () => {
    const cluster = await ownCluster();
    const [first, , third] = cluster.masters;
    await watched({ cluster: cluster.urls }).limiter.ban('banned');
    const reasons: unknown[] = [];
    await cluster.moveSlot(slotOf(LIST_SHARD), third, first, async () =>
      reasons.push((await watched({ cluster: cluster.urls, timeout: undefined }).limiter.take('banned')).reason),
    );
    expect(new Set(reasons)).toEqual(new Set(['banned']));
  });

  it('degrades only the keys of a dead shard, and follows its failover', async () => {
    const cluster = await ownCluster();
    const [victim] = cluster.masters;
    const replica = await cluster.addReplica(victim);
    const { limiter, events } = watched({ cluster: cluster.urls, timeout: undefined });
    const round = () => times(300, (index) => limiter.take(`k${index}`));
    await round();
    const held: string[] = await victim.call('keys', '*:k*');
    await until(async () => (await replica.call('dbsize')) >= held.length);
    await victim.kill();
    await until(() => events.length > 0);

    const degraded = (await round()).flatMap((decision, index) => (decision.degraded ? [`k${index}`] : []));
    expect(degraded.toSorted()).toEqual(held.map((key) => key.split(':').at(-1)!).toSorted());
    await shared(limiter, degraded[0]);
    expect(new Set((await round()).map(({ remaining }) => remaining))).toEqual(new Set([7]));
  });
});
