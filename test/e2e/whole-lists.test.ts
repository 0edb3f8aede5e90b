import { expect, onTestFinished, test } from 'vitest';
import { following, startSource } from '../feeds/support.ts';
import { RedisCluster } from '../support/cluster.ts';
import { addressLines } from '../support/lists.ts';
import { ownSentinel } from '../support/sentinel.ts';
import { eventually } from '../support/server.ts';
import { openRedis } from '../support/stores.ts';

const deployments = {
  async Cluster() {
    const cluster = new RedisCluster();
    onTestFinished(() => cluster.stop());
    await cluster.start();
    return { cluster: cluster.urls };
  },
  Sentinel: async () => ({ sentinel: (await ownSentinel()).options.sentinel }),
};

test.each(Object.entries(deployments))('a feed and an import reach a second instance on %s', async (_, deploy) => {
  const [settings, source] = [await deploy(), await startSource(addressLines(2000))];
  const [first, second] = [0, 1].map(() =>
    following(openRedis({ ...settings, prefix: 'fleet' }), [{ name: 'drop', url: source.url }]),
  );
  await eventually(async () => expect(await second.feed()).toMatchObject({ status: 'ok', entries: 2000 }));
  const { batch } = await first.api.import({ text: addressLines(2000, 1000) });
  expect((await second.api.bans({})).total).toBe(4000);
  await second.api.removeImport({ id: batch! });
  await eventually(async () => expect(await first.statusOf('20.0.7.207', '20.0.7.208')).toEqual([403, 200]));
  expect(source.requests).toHaveLength(1);
});
