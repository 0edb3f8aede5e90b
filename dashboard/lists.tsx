import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Listing, NamedList, Page } from '../src/admin/api.ts';
import { count, origin, span, timeLeft } from '../src/admin/wording.ts';
import { ImportForm } from './import-form.tsx';
import { lift, ListingForm, LISTS } from './listing-forms.tsx';
import { Badge, Card, ClientLink, type Column, Dialog, Empty, Foreign, Loading, Problem, Table } from './parts.tsx';
import { usePolled, useSession } from './session.ts';

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 150;

interface BrowserProps<Row> {
  source: NamedList | 'quotas' | 'plans';
  /** What a search looks at. */
  searches: string;
  title: string;
  columns: (now: number) => Column<Row>[];
  id: (row: Row) => unknown[];
  empty: ComponentChildren;
  children?: ComponentChildren;
}

/** A list of any length: the server searches it, and sends one page. */
export function Browser<Row>({ source, searches, title, columns, id, empty, children }: BrowserProps<Row>) {
  const [typed, setTyped] = useState('');
  const [{ search, offset }, setQuery] = useState({ search: '', offset: 0 });
  const turnTo = (first: number) => setQuery({ search, offset: first });
  const { data, problem } = usePolled(
    (api) => api[source]({ search, offset, limit: PAGE_SIZE }) as Promise<Page<Row>>,
    3000,
    [search, offset],
  );

  useEffect(() => {
    if (typed.trim() === search) return undefined;
    const timer = setTimeout(() => setQuery({ search: typed.trim(), offset: 0 }), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  useEffect(() => {
    if (data && offset > 0 && offset >= data.total) turnTo(Math.max(0, offset - PAGE_SIZE));
  }, [data]);

  const pager = data && data.total > 0 && (
    <div class="inline muted">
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
        {data && data.total > 0 && <Table columns={columns(data.now)} rows={data.entries} id={id} />}
      </Card>
    </>
  );
}

export function NamedList({ list }: { list: NamedList }) {
  const { api, act } = useSession();
  const [dialog, setDialog] = useState<'add' | 'import'>();
  const close = () => setDialog(undefined);
  const { title, add, remove } = LISTS[list];

  const columns = (now: number): Column<Listing>[] => [
    { title: 'Client', class: 'half', cell: ({ key, kind }) => <ClientLink target={{ subject: key, kind }} /> },
    { title: 'Reason', class: 'half wide', cell: ({ reason }) => <Foreign text={reason ?? ''} /> },
    {
      title: 'Origin',
      class: 'wide short',
      cell: (listing) => <Badge tone={listing.rule ? 'refused' : 'plain'}>{origin(listing)}</Badge>,
    },
    { title: 'Added', class: 'number wide muted', cell: ({ since }) => `${span(now - since)} ago` },
    { title: 'Time left', class: 'number', cell: (listing) => timeLeft(listing, now) },
    { title: '', cell: (listing) => <button onClick={() => act(() => lift(api, list, listing))}>{remove}</button> },
  ];
  const empty =
    list === 'bans' ? (
      <Empty title="Nobody is banned">Bans made here, on the command line and by rules appear in this list.</Empty>
    ) : (
      <Empty title="The allowlist is empty">A client on it is never limited or banned.</Empty>
    );

  return (
    <>
      <Browser
        source={list}
        searches="address, key, reason or origin"
        title={title}
        columns={columns}
        id={(row) => [row.kind, row.key, row.rule]}
        empty={empty}
      >
        <button onClick={() => setDialog('import')}>Import a file</button>
        <button class="primary" onClick={() => setDialog('add')}>
          {add} a client
        </button>
      </Browser>
      {dialog && (
        <Dialog title={dialog === 'add' ? `${add} a client` : `Import into the ${title.toLowerCase()}`} onClose={close}>
          {dialog === 'add' ? <ListingForm list={list} onDone={close} /> : <ImportForm list={list} onDone={close} />}
        </Dialog>
      )}
    </>
  );
}
