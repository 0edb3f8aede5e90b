import { useState } from 'preact/hooks';
import type { Inspection, Listing, NamedList, Target } from '../src/admin/api.ts';
import { binding, origin, timeLeft } from '../src/admin/wording.ts';
import { ClientHistory } from './activity.tsx';
import { ListingForm, LiftButton } from './listing-forms.tsx';
import { Dialog, Empty, UntrustedText, Loading, Problem } from './parts.tsx';
import { PlanForm } from './plans.tsx';
import { hasCode } from './problems.ts';
import { type LookUpTarget, usePolled, useSession } from './session.ts';
import { UsageRow } from './usage-row.tsx';

function Entry({ list, listing, now }: { list: NamedList; listing: Listing; now: number }) {
  const term = `${timeLeft(listing, now)}${listing.until ? ' left' : ''}`;
  return (
    <div class={`entry ${list === 'bans' ? 'banned' : 'allowed'}`}>
      <div>
        <strong>{list === 'bans' ? 'Banned' : 'On the allowlist'}</strong> as <UntrustedText text={listing.key} />
        <p class="muted">
          {[term, origin(listing), binding(listing)].filter(Boolean).join(' · ')}
          {listing.reason && ' · '}
          <UntrustedText text={listing.reason ?? ''} />
        </p>
      </div>
      <LiftButton list={list} listing={listing} />
    </div>
  );
}

/** The bans and allowances that hold the client, and a form to add or lengthen one. */
function Standing({ target, data }: { target: Target; data: Inspection }) {
  return (
    <>
      {(['bans', 'allowlist'] as const).flatMap((list) =>
        data[list].map((listing) => <Entry key={listing.id} list={list} listing={listing} now={data.now} />),
      )}
      <ListingForm
        list="bans"
        target={{ subject: target.subject, kind: target.kind }}
        limiterChoice={{ limiters: data.limiters, openedFrom: target.rule }}
        offersAllow
      />
    </>
  );
}

function Plan({ target, data }: { target: Target; data: Inspection }) {
  const rows = data.usage.filter(({ plans }) => plans);
  // The rules of policies share a client's plan, and each limiter has one of its own.
  const limiters = rows.map(({ rule, countsBy }) => (countsBy === 'limiter' ? rule : ''));
  // By name, as the order of the rows changes with the client's usage.
  return [...new Set(limiters)].sort().map((limiter) => {
    const own = rows.filter((_, at) => limiters[at] === limiter);
    return (
      <section key={limiter} class="stack">
        <h3>{limiter ? `Plan under limiter ${limiter}` : 'Plan'}</h3>
        <PlanForm
          target={{ subject: target.subject, kind: target.kind, rule: limiter || undefined }}
          plans={own.flatMap(({ plans }) => plans!)}
          current={own.find(({ plan }) => plan)?.plan}
        />
      </section>
    );
  });
}

/** The server gives the limits in use first. A row keeps its first place, so that a refresh moves no button. */
function UsageList({ subject, data }: { subject: string; data: Inspection }) {
  const [ids] = useState(() => new Set<string>());
  const rows = new Map(
    data.usage.map((usage) => [
      JSON.stringify([usage.rule, usage.limit, usage.rate, usage.kind, usage.countsBy]),
      usage,
    ]),
  );
  for (const id of rows.keys()) ids.add(id);
  return (
    <ul class="usage">
      {[...ids].map(
        (id) => rows.has(id) && <UsageRow key={id} usage={rows.get(id)!} subject={subject} now={data.now} />,
      )}
    </ul>
  );
}

/** One client under every rule, with all that can be done about it. */
export function ClientPanel({ target, onClose }: { target: LookUpTarget; onClose: () => void }) {
  const { lookUp } = useSession();
  const { subject, kind } = target;
  const { data, problem, error } = usePolled((api) => api.inspect({ subject, kind }), 1000, []);
  // What was typed may be a credential, so it is shown only as the server gives it back.
  const shown = kind && !target.isTyped ? subject : data?.key;

  return (
    <Dialog
      class="drawer"
      title={
        shown ? (
          <span class="key">
            <UntrustedText text={shown} />
          </span>
        ) : (
          'Client'
        )
      }
      onClose={onClose}
    >
      <Problem>{problem}</Problem>
      {hasCode(error, 'INVALID_ADDRESS') && (
        <button onClick={() => lookUp({ subject, kind: 'key', isTyped: true })}>Look it up as a key</button>
      )}
      {!data && !problem && <Loading />}
      {data && (
        <>
          <Standing target={target} data={data} />
          <Plan target={target} data={data} />
          <h3>Usage</h3>
          {data.usage.length === 0 && <Empty title="No limit applies">No rule counts by such a key.</Empty>}
          <UsageList subject={subject} data={data} />
          <ClientHistory target={target} />
        </>
      )}
    </Dialog>
  );
}
