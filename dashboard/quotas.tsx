import { useState } from 'preact/hooks';
import type { Quota } from '../src/admin/api.ts';
import { count, limitName, NO_SUCH_LIMIT, span, timeLeft } from '../src/admin/wording.ts';
import { printable } from '../src/common/printable.ts';
import { ActionButton } from './action-button.tsx';
import { RemoveButton, TermField } from './listing-forms.tsx';
import { PagedList } from './lists.tsx';
import { Badge, ClientLink, type Column, Dialog, Empty, Loading, Problem } from './parts.tsx';
import { usePolled, useSession, useSubmit } from './session.ts';

function QuotaForAllForm({ onDone }: { onDone: () => void }) {
  const { api, changed } = useSession();
  const { data, problem } = usePolled((remote) => remote.rules(), 60_000, []);
  const form = useSubmit(async (values) => {
    const place = JSON.parse(values.limit) as { rule: string; limit: string };
    const quota = Number(values.quota);
    const { undo } = await api.quotaForAll({ ...place, quota, for: values.for || undefined });
    changed({ text: `Set ${limitName(place)} to ${count(quota)} for all.`, undo });
    onDone();
  });
  if (!data) return problem ? <Problem>{problem}</Problem> : <Loading />;
  return (
    <form class="fields" onSubmit={form.onSubmit}>
      <label class="whole">
        Limit
        <select name="limit" required>
          {data.rules.flatMap(({ name: rule, limits }) =>
            Object.entries(limits).map(([limit, rate]) => (
              <option value={JSON.stringify({ rule, limit })}>
                {printable(`${limitName({ rule, limit })}: ${rate}`)}
              </option>
            )),
          )}
        </select>
      </label>
      <label class="grow">
        Count
        <input name="quota" type="number" min={0} required />
      </label>
      <TermField usual="1h" />
      <ActionButton class="primary" disabled={form.isBusy}>
        Save
      </ActionButton>
      <Problem>{form.problem}</Problem>
    </form>
  );
}

export function QuotaPage() {
  const [isAdding, setAdding] = useState(false);
  const close = () => setAdding(false);
  const cleared = (quota: Quota) =>
    `Cleared the quota ${quota.isForAll ? 'for all' : `of ${quota.key}`} under ${limitName(quota)}.`;
  const columns = (now: number): Column<Quota>[] => [
    {
      title: 'Client',
      class: 'main',
      cell: ({ key, kind, rule, isForAll }) =>
        isForAll ? <Badge tone="plain">all clients</Badge> : <ClientLink target={{ subject: key, kind, rule }} />,
    },
    { title: 'Limit', class: 'short', cell: limitName },
    {
      title: 'Counts by',
      class: 'short muted',
      cell: ({ countsBy }) => countsBy ?? <Badge tone="refused">{NO_SUCH_LIMIT}</Badge>,
    },
    { title: 'Quota', class: 'number', cell: ({ quota }) => count(quota) },
    { title: 'Set', class: 'number muted', cell: ({ since }) => `${span(now - since)} ago` },
    { title: 'Time left', class: 'number', cell: (quota) => timeLeft(quota, now) },
    { title: '', cell: (quota) => <RemoveButton id={quota.id} label="Clear" done={cleared(quota)} /> },
  ];
  const empty = <Empty title="No client has a quota of its own">Look up a client to give it one.</Empty>;
  return (
    <>
      <PagedList source="quotas" searches="key, limit or quota" title="Quotas" columns={columns} empty={empty}>
        <button class="primary" onClick={() => setAdding(true)}>
          Set a quota for all
        </button>
      </PagedList>
      {isAdding && (
        <Dialog title="Set a quota for all" onClose={close}>
          <QuotaForAllForm onDone={close} />
        </Dialog>
      )}
    </>
  );
}
