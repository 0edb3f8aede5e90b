// The feeds and the imports of a list, above its entries. Each card is left out while it has nothing to show.
import { useRef, useState } from 'preact/hooks';
import type { Feed, ImportBatch, NamedList } from '../src/admin/api.ts';
import { followBatch } from '../src/admin/import-progress.ts';
import { batchName, batchStatus, feedAge, feedNote, removalSummary } from '../src/admin/import-wording.ts';
import { plural, span } from '../src/admin/wording.ts';
import { Badge, Card, Dialog, UntrustedText, Problem, type Tone } from './parts.tsx';
import { usePolled, useSession } from './session.ts';

const IMPORTS_SHOWN = 3;
const FEED_TONES: Record<Feed['status'], Tone> = {
  ok: 'good',
  loading: 'plain',
  failing: 'banned',
  unused: 'refused',
  unknown: 'plain',
};

const entriesOf = ({ entries }: Feed | ImportBatch): string => plural(entries, 'entry', 'entries');

/** These cards stand above the list, so they keep still while the pointer is on a row's button. */
function useSteady<T>(latest: T): T {
  const shown = useRef(latest);
  if (!document.querySelector('td > button:hover')) shown.current = latest;
  return shown.current;
}

export function BatchProgress({ batch }: { batch: ImportBatch }) {
  return (
    <div class="progress">
      <progress aria-label="Progress" value={batch.done} max={batch.total} />
      <p>{batchStatus(batch)}</p>
    </div>
  );
}

function Feeds({ list }: { list: NamedList }) {
  const { data } = useSteady(usePolled((api) => api.feeds(), 3000, []));
  const feeds = data?.feeds.filter((feed) => feed.list === list) ?? [];
  if (!data || feeds.length === 0) return null;
  return (
    <Card title="Feeds">
      <ul class="sources">
        {feeds.map((feed) => (
          <li key={feed.name}>
            <div>
              <strong>{feed.name}</strong> <span class="muted">{feed.source}</span>
              <p class="muted">
                {entriesOf(feed)}
                {feed.skipped > 0 && ` · ${plural(feed.skipped, 'line')} skipped`} · refreshed {feedAge(feed, data.now)}
                {feed.everyMs > 0 && ` · every ${span(feed.everyMs)}`}
              </p>
              {feedNote(feed) && <p class="warning">{feedNote(feed)}</p>}
            </div>
            <Badge tone={FEED_TONES[feed.status]}>{feed.status}</Badge>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function RemovalDialog({ batch, onClose }: { batch: ImportBatch; onClose: () => void }) {
  const { api, act } = useSession();
  function remove({ detail: clicks }: MouseEvent) {
    // The second half of the double click that opened the dialog may land here.
    if (clicks > 1) return;
    onClose();
    const removal = api
      .removeImport({ id: batch.id, background: true })
      .then(async () => removalSummary(await followBatch(api, batch.id, () => {})));
    // It may take a minute, so it becomes the page's action only when it has ended.
    const announce = () => act(() => removal);
    removal.then(announce, announce);
  }
  return (
    <Dialog title={`Remove import ${batch.id}`} onClose={onClose}>
      <p>
        This takes {entriesOf(batch)} from <UntrustedText text={batch.name ?? 'this import'} /> off the list. What they
        replaced holds again. What an operator, a rule or another import has listed stays.
      </p>
      <button class="danger end" onClick={remove}>
        Remove {entriesOf(batch)}
      </button>
    </Dialog>
  );
}

function Imports({ list }: { list: NamedList }) {
  const { data } = useSteady(usePolled((api) => api.imports(), 1000, []));
  const [isExpanded, setExpanded] = useState(false);
  const [chosen, setChosen] = useState<ImportBatch>();
  const batches = data?.imports.filter((batch) => batch.list === list && batch.status !== 'removed') ?? [];
  if (!data || batches.length === 0) return null;
  const more = batches.length > IMPORTS_SHOWN && (
    <button class="link" onClick={() => setExpanded(!isExpanded)}>
      {isExpanded ? 'Show the latest' : `Show all ${batches.length}`}
    </button>
  );
  return (
    <Card title="Imports" aside={more}>
      <ul class="sources">
        {batches.slice(0, isExpanded ? undefined : IMPORTS_SHOWN).map((batch) => {
          const isUnderWay = batch.status === 'importing' || batch.status === 'removing';
          return (
            <li key={batch.id}>
              <div>
                <strong>
                  <UntrustedText text={batchName(batch, 'Unnamed')} />
                </strong>{' '}
                <code class="muted">{batch.id}</code>
                <p class="muted">
                  {entriesOf(batch)} · {span(data.now - batch.startedAt)} ago
                </p>
                {isUnderWay && <BatchProgress batch={batch} />}
                {batch.isRecordLost && batch.status === 'imported' && <p class="muted">{batchStatus(batch)}</p>}
                {batch.status === 'stopped' && <Problem>{batchStatus(batch)}</Problem>}
              </div>
              {!isUnderWay && batch.entries > 0 && <button onClick={() => setChosen(batch)}>Remove import</button>}
            </li>
          );
        })}
      </ul>
      {chosen && <RemovalDialog batch={chosen} onClose={() => setChosen(undefined)} />}
    </Card>
  );
}

export function ListSources({ list }: { list: NamedList }) {
  return (
    <div class="list-sources">
      <Feeds list={list} />
      <Imports list={list} />
    </div>
  );
}
