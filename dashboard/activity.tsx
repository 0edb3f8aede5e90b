import './styles/activity.css';
import { useState } from 'preact/hooks';
import { CATEGORIES, type Category, type HistoryEvent, type HistoryQuery, type Target } from '../src/admin/api.ts';
import { author, historyCaveats, keylessSubject, ruleAndLimit, whatHappened } from '../src/admin/history-wording.ts';
import { Badge, Card, ClientLink, Empty, UntrustedText, Loading, Problem, type Tone } from './parts.tsx';
import { useChoice } from './place.ts';
import { usePolled } from './session.ts';

const POLL_MS = 3000;
const FIRST_SHOWN = 25;
const MOST_SHOWN = 1600;

const TITLES: Record<Category | 'all', string> = {
  all: 'Everything',
  changes: 'Changes',
  bans: 'Automatic bans',
  refusals: 'Refusals',
  outages: 'Outages',
};
const SPANS = ['1h', '24h', 'all'] as const;

const TONES: Partial<Record<HistoryEvent['type'], Tone>> = {
  refused: 'refused',
  ban: 'banned',
  outage: 'banned',
  unban: 'good',
  recovery: 'good',
  allow: 'allowed',
};

function timeOf(at: number, now: number): string {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date(now).toDateString();
  const day = isToday ? '' : `${date.toLocaleDateString('en-GB', { day: 'numeric', month: 'short' })} `;
  return day + date.toLocaleTimeString('en-GB');
}

/** `subject` is the client whose panel this is. An event about anything else, such as a range, names it. */
function EventRow({ event, now, subject }: { event: HistoryEvent; now: number; subject?: string }) {
  const { at, type, key, kind } = event;
  const isNamed = subject === undefined || (kind === 'address' && key !== subject);
  return (
    <li>
      <time class="muted" dateTime={new Date(at).toISOString()}>
        {timeOf(at, now)}
      </time>
      <span class="type">
        <Badge tone={TONES[type] ?? 'plain'}>{type}</Badge>
      </span>
      <span class="whom">
        {key === undefined ? keylessSubject(event) : isNamed && <ClientLink target={{ subject: key, kind }} />}
      </span>
      <span class="rule muted">{ruleAndLimit(event)}</span>
      <span class="what">
        <UntrustedText text={whatHappened(event)} />
      </span>
      <span class="who muted">{author(event) && <UntrustedText text={author(event)!} />}</span>
    </li>
  );
}

/** Give it a new `key` with a new query, so that it never shows the old events under the new label. */
function EventList({ query, empty }: { query: HistoryQuery; empty: string }) {
  const [limit, setLimit] = useState(FIRST_SHOWN);
  const { data, problem } = usePolled((api) => api.history({ ...query, limit }), POLL_MS, [limit]);
  if (!data) return problem ? <Problem>{problem}</Problem> : <Loading />;
  const seen = new Map<string, number>();
  /** Rows keep their elements, so that a new event does not put another client under the pointer's click. */
  function idOf({ at, type, key, rule }: HistoryEvent): string {
    const id = JSON.stringify([at, type, key, rule]);
    return id + seen.set(id, (seen.get(id) ?? 0) + 1).get(id);
  }
  return (
    <div class="history">
      <Problem>{problem}</Problem>
      {data.events.length === 0 && <Empty title="Nothing happened">{empty}</Empty>}
      <ol class={problem ? 'events stale' : 'events'} aria-label="Events">
        {data.events.map((event) => (
          <EventRow key={idOf(event)} event={event} now={data.now} subject={query.subject} />
        ))}
      </ol>
      {historyCaveats(data).map((caveat) => (
        <p class="muted">{caveat}</p>
      ))}
      {data.hasMore && (
        <p class="inline muted">
          The newest {limit} of each kind are shown.
          {limit < MOST_SHOWN && <button onClick={() => setLimit(4 * limit)}>Show more</button>}
        </p>
      )}
    </div>
  );
}

export function ActivityPage() {
  const [category, setCategory] = useChoice<Category | 'all'>('only', 'all', ['all', ...CATEGORIES]);
  const [span, setSpan] = useChoice('since', 'all', SPANS);
  const query = { only: category === 'all' ? undefined : category, since: span === 'all' ? undefined : span };
  return (
    <>
      <div class="toolbar">
        <select
          aria-label="Show"
          value={category}
          onChange={(event) => setCategory(event.currentTarget.value as Category)}
        >
          {Object.entries(TITLES).map(([name, title]) => (
            <option value={name}>{title}</option>
          ))}
        </select>
        <div class="segments" role="group" aria-label="Time range">
          {SPANS.map((choice) => (
            <button aria-pressed={choice === span} onClick={() => setSpan(choice)}>
              {choice}
            </button>
          ))}
        </div>
      </div>
      <Card title="Activity">
        <EventList key={category + span} query={query} empty="Refusals, bans, changes and outages appear here." />
      </Card>
    </>
  );
}

export function ClientHistory({ target: { subject, kind } }: { target: Target }) {
  return (
    <section aria-label="History">
      <h3>History</h3>
      <EventList key={subject} query={{ subject, kind }} empty="No refusal or change is on record for this client." />
    </section>
  );
}
