import type { ComponentChildren } from 'preact';
import type { AdminApi, Listing, ListingOptions, NamedList, Target } from '../src/admin/api.ts';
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

export function termsOf(values: Record<string, string>): ListingOptions {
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

export function TermFields({ usual }: { usual: string }) {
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
