import { useState } from 'preact/hooks';
import type { StoredPlan, Target } from '../src/admin/api.ts';
import { billingDate, planRules, timeLeft } from '../src/admin/wording.ts';
import { printable } from '../src/common/printable.ts';
import { ActionButton } from './action-button.tsx';
import { RemoveButton, TermField } from './listing-forms.tsx';
import { PagedList } from './lists.tsx';
import { ClientLink, type Column, Empty, UntrustedText, Problem } from './parts.tsx';
import { useSession, useSubmit } from './session.ts';

/** Gives a client one of `plans`, under the target's limiter or else every rule that names it. `current` is its stored plan. */
export function PlanForm({ target, plans, current }: { target: Target; plans: string[]; current?: string }) {
  const { api, changed } = useSession();
  // Held here, so that the panel's refreshes do not undo a choice.
  const [chosen, choose] = useState<string>();
  const plan = chosen ?? current ?? '';
  const where = target.rule === undefined ? '' : ` under limiter ${target.rule}`;
  const form = useSubmit(async (values) => {
    const terms = { for: values.for || undefined, anchor: values.anchor || undefined };
    const { undo } = await api.plan(values.clear ? { ...target, plan: null } : { ...target, plan, ...terms });
    choose(undefined);
    changed({ text: values.clear ? `Cleared the plan${where}.` : `Set the plan to ${plan}${where}.`, undo });
  });
  return (
    <form class="fields" aria-label={`Stored plan${where}`} onSubmit={form.onSubmit}>
      <label class="grow">
        Plan
        <select name="plan" required value={plan} onChange={(event) => choose(event.currentTarget.value)}>
          <option value="" disabled>
            Choose…
          </option>
          {[...new Set([...plans, 'default'])].map((name) => (
            <option value={name}>{printable(name)}</option>
          ))}
        </select>
      </label>
      <TermField usual="" />
      <label>
        Billing date
        <input name="anchor" type="date" />
      </label>
      <div class="inline">
        <ActionButton class="primary" disabled={form.isBusy}>
          Set plan
        </ActionButton>
        {current !== undefined && (
          <ActionButton name="clear" value="yes" formNoValidate disabled={form.isBusy}>
            Clear plan
          </ActionButton>
        )}
      </div>
      <Problem>{form.problem}</Problem>
    </form>
  );
}

export function PlanPage() {
  const cleared = ({ key, rule }: StoredPlan) =>
    `Cleared the plan of ${key}${rule === undefined ? '' : ` under ${rule}`}.`;
  const columns = (now: number): Column<StoredPlan>[] => [
    { title: 'Client', class: 'main', cell: ({ key, kind }) => <ClientLink target={{ subject: key, kind }} /> },
    { title: 'Plan', class: 'short', cell: ({ plan }) => <UntrustedText text={plan} /> },
    { title: 'Rules', class: 'short', cell: (stored) => <UntrustedText text={planRules(stored)} /> },
    { title: 'Billing date', class: 'number muted', cell: billingDate },
    { title: 'Time left', class: 'number', cell: (stored) => timeLeft(stored, now) },
    { title: '', cell: (stored) => <RemoveButton id={stored.id} label="Clear" done={cleared(stored)} /> },
  ];
  return (
    <PagedList
      source="plans"
      searches="key, plan or rule"
      title="Plans"
      columns={columns}
      empty={<Empty title="No client has a stored plan">Look up a client to give it one.</Empty>}
    />
  );
}
