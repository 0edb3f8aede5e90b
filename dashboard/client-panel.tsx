import { useState } from 'preact/hooks';
import type { Listing, NamedList, Target, Usage } from '../src/admin/api.ts';
import { count, limitName, origin, span, timeLeft } from '../src/admin/wording.ts';
import { lift, ListingForm, LISTS, TermField } from './listing-forms.tsx';
import { Badge, Dialog, Empty, Foreign, Loading, Meter, Problem } from './parts.tsx';
import { PlanForm } from './plans.tsx';
import { usePolled, useSession, useSubmit } from './session.ts';

function Entry({ list, listing, now }: { list: NamedList; listing: Listing; now: number }) {
  const { api, act } = useSession();
  return (
    <div class={`entry ${list === 'bans' ? 'banned' : 'allowed'}`}>
      <div>
        <strong>{list === 'bans' ? 'Banned' : 'On the allowlist'}</strong> as <Foreign text={listing.key} />
        <p class="muted">
          {timeLeft(listing, now)}
          {listing.until && ' left'} · {origin(listing)}
          {listing.reason && ' · '}
          <Foreign text={listing.reason ?? ''} />
        </p>
      </div>
      <button onClick={() => act(() => lift(api, list, listing))}>{LISTS[list].remove}</button>
    </div>
  );
}

function QuotaForm({
  usage: { key, kind, rule, limit, capacity, quota, isUnlimited },
  onDone,
}: {
  usage: Usage;
  onDone: () => void;
}) {
  const { api, changed } = useSession();
  const form = useSubmit(async (values) => {
    const next = values.clear ? null : Number(values.quota);
    await api.quota({ subject: key, kind, rule, limit, quota: next, for: (!values.clear && values.for) || undefined });
    changed(next === null ? 'Cleared the quota.' : `Set the quota to ${count(next)}.`);
    onDone();
  });
  return (
    <form class="fields" onSubmit={form.onSubmit}>
      <label class="grow">
        Quota for this client
        <input
          name="quota"
          type="number"
          min={0}
          required
          defaultValue={isUnlimited ? '' : String(quota ?? capacity)}
          ref={selectAll}
        />
      </label>
      <TermField usual="" />
      <button class="primary" disabled={form.isBusy}>
        Save
      </button>
      {quota !== undefined && (
        <button name="clear" value="yes" formNoValidate>
          Clear
        </button>
      )}
      <Problem>{form.problem}</Problem>
    </form>
  );
}

function selectAll(input: HTMLInputElement | null) {
  input?.focus();
  input?.select();
}

function outlook({ used, remaining, isCountKnown, isUnlimited, resetMs }: Usage): string {
  if (isUnlimited) return 'Nothing is counted';
  if (used === 0) return 'Nothing in use';
  if (!isCountKnown) return `The application sets the quota; frees up in ${span(resetMs)}`;
  return `${remaining > 0 ? `${count(remaining)} left; more` : 'At its limit; frees up'} in ${span(resetMs)}`;
}

function UsageRow({ usage, now }: { usage: Usage; now: number }) {
  const { api, act } = useSession();
  const [isEditing, setEditing] = useState(false);
  const { key, kind, rule, limit, used, capacity, remaining, isCountKnown, isUnlimited } = usage;
  const left = (until?: number) => until && `, ${span(until - now)} left`;
  const reset = async () => {
    await api.reset({ subject: key, kind, rule, limit });
    return `Reset the usage under ${limitName(usage)}.`;
  };
  return (
    <li aria-label={limitName(usage)}>
      <div class="inline">
        <strong>{limitName(usage)}</strong>
        <span class="muted rest">{usage.rate}</span>
        {usage.plan !== undefined && (
          <Badge tone="plain">
            <Foreign text={usage.plan} />
            {left(usage.planUntil)}
          </Badge>
        )}
        {usage.quota !== undefined && <Badge tone="allowed">own quota{left(usage.quotaUntil)}</Badge>}
        {usage.quotaForAll !== undefined && <Badge tone="plain">quota for all</Badge>}
        <span class="end">
          {isUnlimited ? 'Unlimited' : `${count(used)} ${isCountKnown ? `of ${count(capacity)}` : 'used'}`}
        </span>
      </div>
      {isCountKnown && !isUnlimited && (
        <Meter tone={remaining > 0 ? 'allowed' : 'refused'} part={used} whole={capacity} />
      )}
      <div class="inline">
        <span class="muted rest">{outlook(usage)}</span>
        <span class="end">
          <button disabled={used === 0} onClick={() => act(reset)}>
            Reset
          </button>
          <button aria-expanded={isEditing} onClick={() => setEditing(!isEditing)}>
            Set quota
          </button>
        </span>
      </div>
      {isEditing && <QuotaForm usage={usage} onDone={() => setEditing(false)} />}
    </li>
  );
}

/** One client under every rule, with all that can be done about it. */
export function ClientPanel({ target, onClose }: { target: Target; onClose: () => void }) {
  const { subject, kind } = target;
  const { data, problem } = usePolled((api) => api.inspect({ subject, kind }), 1000, []);
  // What was typed may be a credential, so it is shown only as the server gives it back.
  const shown = kind ? subject : data?.key;

  return (
    <Dialog
      class="drawer"
      title={
        shown ? (
          <span class="key">
            <Foreign text={shown} />
          </span>
        ) : (
          'Client'
        )
      }
      onClose={onClose}
    >
      <Problem>{problem}</Problem>
      {!data && !problem && <Loading />}
      {data && (
        <>
          {(['bans', 'allowlist'] as const).flatMap((list) =>
            data[list].map((listing) => <Entry list={list} listing={listing} now={data.now} />),
          )}
          {[...data.bans, ...data.allowlist].every((entry) => entry.kind === 'address' && entry.key !== data.key) && (
            <ListingForm list="bans" target={target}>
              <button name="list" value="allowlist">
                Allow
              </button>
            </ListingForm>
          )}
          {data.usage.some(({ plans }) => plans) && (
            <>
              <h3>Plan</h3>
              <PlanForm
                target={{ subject, kind }}
                plans={data.usage.flatMap(({ plans }) => plans ?? [])}
                current={data.usage.find(({ plan }) => plan)?.plan}
              />
            </>
          )}
          <h3>Usage</h3>
          {data.usage.length === 0 && <Empty title="No limit applies">No rule counts by such a key.</Empty>}
          <ul class="usage">
            {data.usage.map((usage) => (
              <UsageRow
                key={JSON.stringify([usage.rule, usage.limit, usage.rate, usage.kind, usage.key])}
                usage={usage}
                now={data.now}
              />
            ))}
          </ul>
        </>
      )}
    </Dialog>
  );
}
