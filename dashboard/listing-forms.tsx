import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { AdminApi, Listing, ListingOptions, NamedList, Target } from '../src/admin/api.ts';
import { importSummary, skippedSummary } from '../src/admin/wording.ts';
import { printable } from '../src/common/printable.ts';
import { Problem } from './parts.tsx';
import { useSession, useSubmit } from './session.ts';

export const LISTS = {
  bans: { title: 'Blacklist', add: 'Ban', remove: 'Unban', usualTerm: '1h' },
  allowlist: { title: 'Allowlist', add: 'Allow', remove: 'Remove', usualTerm: '' },
};

const TERMS = {
  '10m': '10 minutes',
  '1h': '1 hour',
  '1d': '1 day',
  '7d': '7 days',
  '30d': '30 days',
  '': 'Until lifted',
};

function termsOf(values: Record<string, string>): ListingOptions {
  return { for: values.for || undefined, reason: values.reason.trim() || undefined };
}

export function TermField({ usual }: { usual: string }) {
  return (
    <label>
      For
      <select name="for">
        {Object.entries(TERMS).map(([value, label]) => (
          <option value={value} selected={value === usual}>
            {label}
          </option>
        ))}
      </select>
    </label>
  );
}

function TermFields({ usual }: { usual: string }) {
  return (
    <>
      <TermField usual={usual} />
      <label class="grow">
        Reason
        <input name="reason" maxLength={500} placeholder="Optional" autocomplete="off" />
      </label>
    </>
  );
}

export async function lift(api: AdminApi, list: NamedList, { key, kind }: Listing): Promise<string> {
  const { remaining } = await (list === 'bans'
    ? api.unban({ subject: key, kind })
    : api.disallow({ subject: key, kind }));
  const done = list === 'bans' ? `Unbanned ${printable(key)}.` : `Took ${printable(key)} off the allowlist.`;
  return remaining.length > 0 ? `${done} The entry for ${remaining[0].key} still holds it.` : done;
}

/** Adds `target` to a list, or whoever is typed in. A submit button named `list` may choose the other list. */
export function ListingForm(props: {
  list: NamedList;
  target?: Target;
  onDone?: () => void;
  children?: ComponentChildren;
}) {
  const { api, changed } = useSession();
  const form = useSubmit(async (values) => {
    const input = { ...(props.target ?? { subject: values.subject.trim() }), ...termsOf(values) };
    const isBan = (values.list ?? props.list) === 'bans';
    const { key } = await (isBan ? api.ban(input) : api.allow(input));
    changed(isBan ? `Banned ${printable(key)}.` : `Put ${printable(key)} on the allowlist.`);
    props.onDone?.();
  });
  return (
    <form class="fields" onSubmit={form.onSubmit}>
      {!props.target && (
        <label class="whole">
          Address, CIDR range or key
          <input name="subject" required autofocus autocomplete="off" spellcheck={false} placeholder="203.0.113.0/24" />
        </label>
      )}
      <TermFields usual={LISTS[props.list].usualTerm} />
      <button class={props.list === 'bans' ? 'danger' : 'primary'} disabled={form.isBusy}>
        {LISTS[props.list].add}
      </button>
      {props.children}
      <Problem>{form.problem}</Problem>
    </form>
  );
}

export function ImportForm({ list, onDone }: { list: NamedList; onDone: () => void }) {
  const { api, changed } = useSession();
  const [outcome, setOutcome] = useState<string>();
  const form = useSubmit(async (values, data) => {
    setOutcome(undefined);
    const text = await (data.get('file') as File).text();
    const report = await api.import({ text, list, force: data.has('force'), ...termsOf(values) });
    const lines = [importSummary(report), ...skippedSummary(report, 'Tick the box and import again')].map(printable);
    changed(lines[0]);
    // The dialog stays open, as a toast is gone before a list can be read.
    if (report.skipped > 0) setOutcome(lines.join('\n'));
    else onDone();
  });
  return (
    <form class="fields" onSubmit={form.onSubmit}>
      <label class="whole">
        A text file, CSV or JSON with addresses and ranges, or one key on a line
        <input name="file" type="file" required autofocus />
      </label>
      {list === 'bans' && (
        <label class="whole choice">
          <input name="force" type="checkbox" />
          Also ban private networks and trusted proxies
        </label>
      )}
      <TermFields usual="" />
      <button class="primary" disabled={form.isBusy}>
        {form.isBusy ? 'Importing…' : 'Import'}
      </button>
      {outcome && (
        <p class="whole outcome" role="status">
          {outcome}
        </p>
      )}
      <Problem>{form.problem}</Problem>
    </form>
  );
}
