import type { Inspection, Listing, NamedList, Target } from '../src/admin/api.ts';
import { binding, origin, timeLeft } from '../src/admin/wording.ts';
import { ClientHistory } from './activity.tsx';
import { ListingForm, LiftButton } from './listing-forms.tsx';
import { Dialog, Empty, Foreign, Loading, Problem } from './parts.tsx';
import { PlanForm } from './plans.tsx';
import { hasCode } from './problems.ts';
import { type LookUpTarget, usePolled, useSession } from './session.ts';
import { UsageRow } from './usage-row.tsx';

function Entry({ list, listing, now }: { list: NamedList; listing: Listing; now: number }) {
  const term = `${timeLeft(listing, now)}${listing.until ? ' left' : ''}`;
  return (
    <div class={`entry ${list === 'bans' ? 'banned' : 'allowed'}`}>
      <div>
        <strong>{list === 'bans' ? 'Banned' : 'On the allowlist'}</strong> as <Foreign text={listing.key} />
        <p class="muted">
          {[term, origin(listing), binding(listing)].filter(Boolean).join(' · ')}
          {listing.reason && ' · '}
          <Foreign text={listing.reason ?? ''} />
        </p>
      </div>
      <LiftButton list={list} listing={listing} />
    </div>
  );
}

/** The bans and allowances that hold the client, and a form for the lists that have no entry of its own. */
function Standing({ target, data }: { target: Target; data: Inspection }) {
  const own = [...data.bans, ...data.allowlist].filter(({ kind, key }) => kind === 'key' || key === data.key);
  const isUnlisted = (limiter?: string) => own.every((listing) => listing.limiter !== limiter);
  const limiters = data.limiters.filter(isUnlisted);
  const likely = target.rule ?? data.usage.find(({ used }) => used > 0)?.rule;
  return (
    <>
      {(['bans', 'allowlist'] as const).flatMap((list) =>
        data[list].map((listing) => <Entry key={listing.id} list={list} listing={listing} now={data.now} />),
      )}
      {(isUnlisted() || limiters.length > 0) && (
        <ListingForm
          list="bans"
          target={{ subject: target.subject, kind: target.kind }}
          reach={{ hasPolicies: isUnlisted(), limiters, likely }}
          offersAllow
        />
      )}
    </>
  );
}

function Plan({ target, data }: { target: Target; data: Inspection }) {
  const rows = data.usage.filter(({ plans }) => plans);
  // The rules of policies share a client's plan, and each limiter has one of its own.
  const limiters = rows.map(({ rule, countsBy }) => (countsBy === 'limiter' ? rule : undefined));
  return [...new Set(limiters)].map((rule) => {
    const own = rows.filter((_, at) => limiters[at] === rule);
    return (
      <section key={rule ?? ''} class="stack">
        <h3>{rule === undefined ? 'Plan' : `Plan under limiter ${rule}`}</h3>
        <PlanForm
          target={{ subject: target.subject, kind: target.kind, rule }}
          plans={own.flatMap(({ plans }) => plans!)}
          current={own.find(({ plan }) => plan)?.plan}
        />
      </section>
    );
  });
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
            <Foreign text={shown} />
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
          <ul class="usage">
            {data.usage.map((usage) => (
              <UsageRow
                key={JSON.stringify([usage.rule, usage.limit, usage.rate, usage.kind, usage.countsBy])}
                usage={usage}
                subject={subject}
                now={data.now}
              />
            ))}
          </ul>
          <ClientHistory target={target} />
        </>
      )}
    </Dialog>
  );
}
