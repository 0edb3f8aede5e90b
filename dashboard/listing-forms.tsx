import { useEffect, useState } from 'preact/hooks';
import type { Addition, Listing, ListingOptions, NamedList, Target } from '../src/admin/api.ts';
import { limitersNamed, listingPhrase, stillHeld } from '../src/admin/wording.ts';
import { printable } from '../src/common/printable.ts';
import { ActionButton } from './action-button.tsx';
import { Problem } from './parts.tsx';
import { hasCode } from './problems.ts';
import { type Notice, useSession, useSubmit } from './session.ts';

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

/** Removes exactly the entry with this id, and announces `done`. */
export function RemoveButton({ id, label, done }: { id: string; label: string; done: string }) {
  const { api, act } = useSession();
  async function remove(): Promise<Notice> {
    const lifting = await api.remove({ id });
    const held = stillHeld(lifting);
    return { text: done, warnings: held ? [held] : [], undo: lifting.undo };
  }
  return <ActionButton onClick={() => act(remove)}>{label}</ActionButton>;
}

export function LiftButton({ list, listing: { id, key, feed } }: { list: NamedList; listing: Listing }) {
  if (feed !== undefined) return null;
  const done = list === 'bans' ? `Unbanned ${key}.` : `Took ${key} off the allowlist.`;
  return <RemoveButton id={id} label={LISTS[list].remove} done={done} />;
}

/** The limiters whose lists an entry can go on. The policies' are chosen, unless the operator came from a limiter's row. */
export interface LimiterChoice {
  limiters: string[];
  openedFrom?: string;
}

function LimiterField({ limiters, openedFrom }: LimiterChoice) {
  const choices = ['', ...limiters.toSorted()];
  const [chosen, choose] = useState(openedFrom);
  if (limiters.length === 0) return null;
  return (
    <label class="whole">
      Applies to
      <select
        name="limiter"
        value={choices.find((name) => name === chosen) ?? choices[0]}
        onChange={(event) => choose(event.currentTarget.value)}
      >
        {choices.map((name) => (
          <option key={name} value={name}>
            {name === '' ? 'Every policy' : printable(`Limiter ${name}`)}
          </option>
        ))}
      </select>
    </label>
  );
}

function noticeOf(list: NamedList, addition: Addition): Notice {
  const { key, limiter, warnings, unboundLimiters, undo } = addition;
  const done = list === 'bans' ? `Banned ${key}` : `Put ${key} on the allowlist`;
  const unbound = unboundLimiters.length > 0 ? [`It does not bind ${limitersNamed(unboundLimiters)}.`] : [];
  const text = limiter === undefined ? `${done}.` : `${done} under limiter ${limiter}.`;
  return { text, warnings: [...warnings, ...unbound], undo };
}

/** What the operator has agreed to, after the server held back a change. */
interface Consent {
  kind?: 'key';
  force?: true;
  replace?: true;
}

/** Adds `target` to a list, or whoever is typed in. With `offersAllow`, a second button chooses the allowlist. */
export function ListingForm(props: {
  list: NamedList;
  limiterChoice: LimiterChoice;
  target?: Target;
  offersAllow?: boolean;
  onDone?: () => void;
}) {
  const { api, changed, revision } = useSession();
  const [list, setList] = useState(props.list);
  const [kept, setKept] = useState<{ addition: Addition; consent: Consent }>();
  // Another change may have removed the entry that the question is about.
  useEffect(() => setKept(undefined), [revision]);
  const form = useSubmit(async (values) => {
    const chosen = values.consent ? list : ((values.list as NamedList | undefined) ?? props.list);
    const consent = JSON.parse(values.consent ?? '{}') as Consent;
    setList(chosen);
    setKept(undefined);
    const target = props.target ?? { subject: values.subject.trim() };
    const input = { ...target, rule: values.limiter || undefined, ...termsOf(values), ...consent };
    const addition = await (chosen === 'bans' ? api.ban(input) : api.allow(input));
    if (addition.isKept) return setKept({ addition, consent });
    changed(noticeOf(chosen, addition));
    props.onDone?.();
  });

  const { add } = LISTS[list];
  const offer = (label: string, consent: Consent) => (
    <ActionButton name="consent" value={JSON.stringify(consent)}>
      {label}
    </ActionButton>
  );
  function onInput() {
    // A question was about the form as it was.
    form.forget();
    setKept(undefined);
  }
  return (
    <form class="fields" onSubmit={form.onSubmit} onInput={form.problem || kept ? onInput : undefined}>
      {!props.target && (
        <label class="whole">
          Address, CIDR range or key
          <input name="subject" required autofocus autocomplete="off" spellcheck={false} placeholder="203.0.113.0/24" />
        </label>
      )}
      <LimiterField {...props.limiterChoice} />
      <TermFields usual={LISTS[props.list].usualTerm} />
      <div class="inline">
        <ActionButton class={props.list === 'bans' ? 'danger' : 'primary'} disabled={form.isBusy}>
          {LISTS[props.list].add}
        </ActionButton>
        {props.offersAllow && (
          <ActionButton name="list" value="allowlist" disabled={form.isBusy}>
            Allow
          </ActionButton>
        )}
      </div>
      <Problem>{form.problem}</Problem>
      {hasCode(form.error, 'INVALID_ADDRESS') && offer(`It is a key: ${add.toLowerCase()} it`, { kind: 'key' })}
      {hasCode(form.error, 'WIDE_RANGE') && offer(`${add} the whole range`, { force: true })}
      {kept && (
        <div class="question" role="status">
          <p>
            Already {list === 'bans' ? 'banned' : 'allowed'}:{' '}
            {printable(listingPhrase(kept.addition, kept.addition.now))}. That entry stays, unless you replace it.
          </p>
          {offer('Replace it', { ...kept.consent, replace: true })}
        </div>
      )}
    </form>
  );
}
