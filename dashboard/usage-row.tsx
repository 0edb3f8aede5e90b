import { useState } from 'preact/hooks';
import type { Target, Usage } from '../src/admin/api.ts';
import { count, limitName, span } from '../src/admin/wording.ts';
import { ActionButton } from './action-button.tsx';
import { TermField } from './listing-forms.tsx';
import { Badge, UntrustedText, Meter, Problem, Question } from './parts.tsx';
import { useSession, useSubmit } from './session.ts';

/** One limit of one client, as the API takes it. */
type Counter = Target & { limit: string };

function selectAll(input: HTMLInputElement | null) {
  input?.focus();
  input?.select();
}

function QuotaForm({ usage, counter, onDone }: { usage: Usage; counter: Counter; onDone: () => void }) {
  const { api, changed } = useSession();
  // A count that is not known to be in force must not be offered, or a raise from it could be a cut.
  const [inForce] = useState(usage.isCountKnown && !usage.isUnlimited ? String(usage.count) : '');
  const form = useSubmit(async (values) => {
    const quota = values.clear ? null : Number(values.quota);
    const { undo } = await api.quota({ ...counter, quota, for: (!values.clear && values.for) || undefined });
    const text = quota === null ? 'Cleared the quota' : `Set the quota to ${count(quota)}`;
    changed({ text: `${text} under ${limitName(usage)}.`, undo });
    onDone();
  });
  return (
    <form class="fields" onSubmit={form.onSubmit}>
      <label class="grow">
        Quota for this client
        <input name="quota" type="number" min={0} required defaultValue={inForce} ref={selectAll} />
      </label>
      <TermField usual="" />
      <ActionButton class="primary" disabled={form.isBusy}>
        Save
      </ActionButton>
      {usage.quota !== undefined && (
        <ActionButton name="clear" value="yes" formNoValidate disabled={form.isBusy}>
          Clear
        </ActionButton>
      )}
      {usage.count !== usage.capacity && (
        <p class="whole muted">This is how fast the bucket refills. Its burst stays {count(usage.capacity)}.</p>
      )}
      <Problem>{form.problem}</Problem>
    </form>
  );
}

function figure({ used, capacity, isCountKnown, isUnlimited, isUsageUnknown }: Usage): string {
  if (isUnlimited) return 'Unlimited';
  if (isUsageUnknown) return isCountKnown ? `Usage unknown; limit ${count(capacity)}` : 'Usage unknown';
  return `${count(used)} ${isCountKnown ? `of ${count(capacity)}` : 'used'}`;
}

function outlook({ used, remaining, isCountKnown, isUnlimited, isUsageUnknown, isShadow, resetMs }: Usage): string {
  if (isUnlimited) return 'Nothing is counted';
  if (isUsageUnknown) return 'Look up the key itself, not its digest';
  if (used === 0) return 'Nothing in use';
  if (!isCountKnown) return `The application sets the quota; frees up in ${span(resetMs)}`;
  if (remaining > 0) return `${count(remaining)} left; more in ${span(resetMs)}`;
  return `${isShadow ? 'Would be refused' : 'At its limit'}; frees up in ${span(resetMs)}`;
}

function Overrides({ usage, now }: { usage: Usage; now: number }) {
  const left = (until?: number) => until && `, ${span(until - now)} left`;
  return (
    <>
      {usage.plan !== undefined && (
        <Badge tone="plain">
          <UntrustedText text={usage.plan} />
          {left(usage.planUntil)}
        </Badge>
      )}
      {usage.quota !== undefined && <Badge tone="allowed">own quota{left(usage.quotaUntil)}</Badge>}
      {usage.quotaForAll !== undefined && <Badge tone="plain">quota for all</Badge>}
    </>
  );
}

/** `subject` is what was looked up, which alone finds the counter of a key that is shown as its digest. */
export function UsageRow({ usage, subject, now }: { usage: Usage; subject: string; now: number }) {
  const { api, act } = useSession();
  const [open, setOpen] = useState<'quota' | 'reset'>();
  const close = () => setOpen(undefined);
  const { key, kind, rule, limit, used, capacity, remaining, countsBy, isCountKnown, isUnlimited, isShadow } = usage;
  const counter = { subject: usage.isHidden ? subject : key, kind, rule, limit };
  const name = limitName(usage);

  async function reset() {
    close();
    const result = await api.reset(counter);
    return result.reset.length > 0 ? `Reset the usage under ${name}.` : `Nothing was in use under ${name}.`;
  }
  return (
    <li aria-label={name}>
      <div class="inline">
        <strong>{name}</strong>
        {isShadow && <Badge tone="shadow">shadow: refuses nobody</Badge>}
        <Overrides usage={usage} now={now} />
        <span class="end">{figure(usage)}</span>
      </div>
      <p class="muted">
        {usage.rate} · {countsBy === 'limiter' ? 'a limiter made in code' : `counts by ${countsBy}`}
      </p>
      {isCountKnown && !isUnlimited && !usage.isUsageUnknown && (
        <Meter tone={isShadow ? 'shadow' : remaining > 0 ? 'allowed' : 'refused'} part={used} whole={capacity} />
      )}
      <div class="inline">
        <span class="muted">{outlook(usage)}</span>
        <span class="end">
          <button disabled={used === 0} aria-expanded={open === 'reset'} onClick={() => setOpen('reset')}>
            Reset
          </button>
          {!usage.isApart && (
            <button aria-expanded={open === 'quota'} onClick={() => setOpen(open === 'quota' ? undefined : 'quota')}>
              Set quota
            </button>
          )}
        </span>
      </div>
      {open === 'quota' && <QuotaForm usage={usage} counter={counter} onDone={close} />}
      {open === 'reset' && (
        <Question yes="Yes, reset" onYes={() => act(reset)} onNo={close}>
          Forget the {count(used)} used under {name}? This cannot be undone.
        </Question>
      )}
    </li>
  );
}
