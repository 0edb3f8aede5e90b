import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Listing, NamedList, Page } from '../src/admin/api.ts';
import { binding, count, origin, span, timeLeft } from '../src/admin/wording.ts';
import { useHeld } from './held.ts';
import { ImportForm } from './import-form.tsx';
import { ListSources } from './list-sources.tsx';
import { LiftButton, ListingForm, LISTS } from './listing-forms.tsx';
import {
  Badge,
  Card,
  ClientLink,
  type Column,
  Dialog,
  Empty,
  UntrustedText,
  Loading,
  Problem,
  Table,
} from './parts.tsx';
import { useSetting } from './place.ts';
import { usePolled } from './session.ts';

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 150;

const LAST_PAGE = 20_000;

/** `page` counts from 1, and may be anything that was put in the address. */
function offsetOf(page: string | undefined): number {
  return PAGE_SIZE * (Math.min(LAST_PAGE, Math.max(1, Math.floor(Number(page)) || 1)) - 1);
}

interface PagedListProps<Row> {
  source: NamedList | 'quotas' | 'plans';
  /** What a search looks at. */
  searches: string;
  title: string;
  columns: (now: number) => Column<Row>[];
  empty: ComponentChildren;
  children?: ComponentChildren;
}

/** A list of any length: the server searches it, and sends one page. */
export function PagedList<Row extends { id: string }>({
  source,
  searches,
  title,
  columns,
  empty,
  children,
}: PagedListProps<Row>) {
  const [typed, setTyped] = useState('');
  const [search, setSearch] = useState('');
  // A search may be a credential, so only a page of the whole list is kept in the address.
  const [listPage, setListPage] = useSetting('page');
  const [foundPage, setFoundPage] = useState<string>();
  const offset = offsetOf(search ? foundPage : listPage);
  const turnTo = (first: number) =>
    (search ? setFoundPage : setListPage)(first > 0 ? `${first / PAGE_SIZE + 1}` : undefined);
  const { data: latest, problem } = usePolled(
    (api) => api[source]({ search, offset, limit: PAGE_SIZE }) as Promise<Page<unknown>> as Promise<Page<Row>>,
    3000,
    [search, offset],
  );
  const { shown: data, isHeld, onPointer } = useHeld(latest, [search, offset]);

  useEffect(() => {
    const timer = setTimeout(() => {
      setSearch(typed.trim());
      setFoundPage(undefined);
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  useEffect(() => {
    if (data && offset > 0 && offset >= data.total)
      turnTo(PAGE_SIZE * Math.max(0, Math.ceil(data.total / PAGE_SIZE) - 1));
  }, [data]);

  const pager = data && data.total > 0 && (
    <div class="inline muted">
      {isHeld && data.entries[0]?.id !== latest?.entries[0]?.id && <Badge tone="plain">held while you point</Badge>}
      {count(offset + 1)}–{count(Math.min(data.total, offset + PAGE_SIZE))} of {count(data.total)}
      <button aria-label="Previous page" disabled={offset === 0} onClick={() => turnTo(offset - PAGE_SIZE)}>
        ‹
      </button>
      <button
        aria-label="Next page"
        disabled={offset + PAGE_SIZE >= data.total}
        onClick={() => turnTo(offset + PAGE_SIZE)}
      >
        ›
      </button>
    </div>
  );
  return (
    <>
      <div class="toolbar">
        <input
          class="search"
          type="search"
          aria-label={`Search the ${title.toLowerCase()}`}
          placeholder={`Search by ${searches}`}
          spellcheck={false}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <div class="end">{children}</div>
      </div>
      <Problem>{problem}</Problem>
      <Card title={title} aside={pager}>
        {!data && !problem && <Loading />}
        {data?.total === 0 && (search ? <Empty title="Nothing matches">Try a shorter search.</Empty> : empty)}
        {data && data.total > 0 && (
          <div onPointerMove={onPointer} onPointerLeave={onPointer}>
            <Table columns={columns(data.now)} rows={data.entries} id={({ id }) => [id]} />
          </div>
        )}
      </Card>
    </>
  );
}

function AddForm({ list, onDone }: { list: NamedList; onDone: () => void }) {
  const { data } = usePolled((api) => api.rules(), 60_000, []);
  const limiters = (data?.rules ?? []).filter(({ key }) => key === 'limiter').map(({ name }) => name);
  return <ListingForm list={list} limiterChoice={{ limiters: [...new Set(limiters)] }} onDone={onDone} />;
}

export function NamedList({ list }: { list: NamedList }) {
  const [dialog, setDialog] = useState<'add' | 'import'>();
  const close = () => setDialog(undefined);
  const { title, add } = LISTS[list];

  const columns = (now: number): Column<Listing>[] => [
    {
      title: 'Client',
      class: 'half',
      cell: (listing) => (
        <div class="inline">
          <ClientLink target={{ subject: listing.key, kind: listing.kind, rule: listing.limiter }} />
          {listing.limiter !== undefined && <Badge tone="plain">{binding(listing)}</Badge>}
        </div>
      ),
    },
    { title: 'Reason', class: 'half', cell: ({ reason }) => reason && <UntrustedText text={reason} /> },
    {
      title: 'Origin',
      class: 'short',
      cell: (listing) => <Badge tone={listing.rule ? 'refused' : 'plain'}>{origin(listing)}</Badge>,
    },
    { title: 'Added', class: 'number muted', cell: ({ since }) => `${span(now - since)} ago` },
    { title: 'Time left', class: 'number', cell: (listing) => timeLeft(listing, now) },
    { title: '', cell: (listing) => <LiftButton list={list} listing={listing} /> },
  ];
  const empty =
    list === 'bans' ? (
      <Empty title="Nobody is banned">Bans made here, on the command line and by rules appear in this list.</Empty>
    ) : (
      <Empty title="The allowlist is empty">A client on it is never limited or banned.</Empty>
    );

  return (
    <>
      <ListSources list={list} />
      <PagedList source={list} searches="address, key, reason or origin" title={title} columns={columns} empty={empty}>
        <button onClick={() => setDialog('import')}>Import a file</button>
        <button class="primary" onClick={() => setDialog('add')}>
          {add} a client
        </button>
      </PagedList>
      {dialog && (
        <Dialog title={dialog === 'add' ? `${add} a client` : `Import into the ${title.toLowerCase()}`} onClose={close}>
          {dialog === 'add' ? <AddForm list={list} onDone={close} /> : <ImportForm list={list} onDone={close} />}
        </Dialog>
      )}
    </>
  );
}
