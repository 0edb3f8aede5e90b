import { useState } from 'preact/hooks';
import type { StoredPlan, Target } from '../src/admin/api.ts';
import { billingDate, planRules, timeLeft } from '../src/admin/wording.ts';
import { printable } from '../src/common/printable.ts';
import { TermField } from './listing-forms.tsx';
import { Browser } from './lists.tsx';
import { ClientLink, type Column, Empty, Foreign, Problem } from './parts.tsx';
import { useSession, useSubmit } from './session.ts';

/** Gives a client one of `plans`, under every rule that names it. `current` is its stored plan. */
export function PlanForm({ target, plans, current }: { target: Target; plans: string[]; current?: string }) {
  const { api, changed } = useSession();
  // Held here, so that the panel's refreshes do not undo a choice.
  const [plan, choose] = useState(current ?? plans[0]);
  const form = useSubmit(async (values) => {
    const terms = { for: values.for || undefined, anchor: values.anchor || undefined };
    await api.plan(values.clear ? { ...target, plan: null } : { ...target, plan, ...terms });
    changed(values.clear ? 'Cleared the plan.' : `Set the plan to ${printable(plan)}.`);
  });
  return (
    <form class="fields" aria-label="Stored plan" onSubmit={form.onSubmit}>
      <label class="grow">
        Plan
        <select name="plan" value={plan} onChange={(event) => choose(event.currentTarget.value)}>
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
      <button class="primary" disabled={form.isBusy}>
        Set plan
      </button>
      {current !== undefined && (
        <button name="clear" value="yes" formNoValidate>
          Clear plan
        </button>
      )}
      <Problem>{form.problem}</Problem>
    </form>
  );
}

export function PlanPage() {
  const { api, act } = useSession();
  const clear = async ({ key, kind, rule }: StoredPlan) => {
    await api.plan({ subject: key, kind, rule, plan: null });
    return `Cleared the plan of ${printable(key)}.`;
  };
  const columns = (now: number): Column<StoredPlan>[] => [
    { title: 'Client', class: 'main', cell: ({ key, kind }) => <ClientLink target={{ subject: key, kind }} /> },
    { title: 'Plan', class: 'short', cell: ({ plan }) => <Foreign text={plan} /> },
    { title: 'Rules', class: 'short wide', cell: (stored) => <Foreign text={planRules(stored)} /> },
    { title: 'Billing date', class: 'number wide muted', cell: billingDate },
    { title: 'Time left', class: 'number', cell: (stored) => timeLeft(stored, now) },
    { title: '', cell: (stored) => <button onClick={() => act(() => clear(stored))}>Clear</button> },
  ];
  return (
    <Browser
      source="plans"
      searches="key, plan or rule"
      title="Plans"
      columns={columns}
      id={(row) => [row.rule, row.rules, row.kind, row.key, row.until]}
      empty={<Empty title="No client has a stored plan">Look up a client to give it one.</Empty>}
    />
  );
}
