import { describe, expect, test } from 'vitest';
import { actingAs } from '../../src/engine/events/actor.ts';
import { governed } from '../admin/support.ts';
import { following, startSource } from '../feeds/support.ts';
import { addressLines } from '../support/lists.ts';
import { manualClock, stores } from '../support/stores.ts';

describe.each(stores)('on %s', (_, open) => {
  test('an import is one event, and so is its removal, also over another import', async () => {
    const { api } = governed(open(manualClock()), { name: 'api', limit: '1/1h' });
    const by = { via: 'api' } as const;
    await api.import({ text: addressLines(500), for: '1h', force: true });
    await actingAs(by, () => api.import({ text: addressLines(1201), force: true }));
    const [{ batch, ...imported }] = (await api.history({})).events;
    expect(imported).toMatchObject({ type: 'import', list: 'ban', added: 1201, by });
    await api.removeImport({ id: batch! });
    expect((await api.history({})).events).toMatchObject([{ batch, removed: 1201 }, { batch }, { added: 500 }]);
  });

  test('a refresh of a feed is one event', async () => {
    const source = await startSource('192.0.2.1\n192.0.2.2');
    const { api, catchUp } = following(open(manualClock()), [{ name: 'drop', url: source.url, every: '1h' }]);
    await catchUp();
    expect((await api.history({})).events).toMatchObject([
      { type: 'feed', feed: 'drop', added: 2, by: { via: 'feed' } },
    ]);
  });
});
