import './styles/overview.css';
import { RANGES, type Statistics } from '../src/admin/api.ts';
import { count, plural, requestsIn, share } from '../src/admin/wording.ts';
import { Chart, LABELS, LINES } from './chart.tsx';
import { OverloadTables } from './overload.tsx';
import { ClientTables, InstanceTable, RuleTable } from './overview-tables.tsx';
import { Badge, Card, Loading, Problem } from './parts.tsx';
import { useChoice } from './place.ts';
import { usePolled } from './session.ts';

function Tiles({ totals, perSecond }: Statistics) {
  return (
    <div class="tiles">
      {LINES.map((name) => (
        <section class={`card tile ${name}`} aria-label={LABELS[name]}>
          <h2>{LABELS[name]}</h2>
          <strong>{count(totals[name])}</strong>
          <p class="muted">
            {share(totals[name], requestsIn(totals))} · {count(perSecond[name])}/s now
          </p>
        </section>
      ))}
    </div>
  );
}

/** With telemetry off and no other instance reporting, a zero would not mean that nothing happened. */
function isCounted({ isTelemetryOff, instances }: Statistics): boolean {
  return !isTelemetryOff || instances.length > 0;
}

function Health(statistics: Statistics) {
  const { store, storeProblem, instances } = statistics;
  const silent = instances.filter(({ status }) => status === 'silent').length;
  return (
    <>
      {storeProblem ? (
        <Badge tone="banned">Redis degraded</Badge>
      ) : (
        <Badge tone="good">{store === 'redis' ? 'Redis up' : 'Memory store'}</Badge>
      )}
      {isCounted(statistics) && <Badge tone="plain">{plural(instances.length - silent, 'instance')}</Badge>}
      {silent > 0 && <Badge tone="refused">{silent} silent</Badge>}
    </>
  );
}

function Notices({ storeProblem, isTelemetryOff, rules }: Statistics) {
  const conflicting = new Set(rules.filter(({ hasConflict }) => hasConflict).map(({ name }) => name));
  return (
    <>
      {storeProblem && (
        <p class="notice banned" role="alert">
          {storeProblem}. Instances decide on their own meanwhile, and the figures here may lag.
        </p>
      )}
      {conflicting.size > 0 && (
        <p class="notice refused">
          Not every instance has the same definition of {[...conflicting].join(', ')}. Each is listed under Rules.
        </p>
      )}
      {isTelemetryOff && <p class="notice plain">Telemetry is switched off here, so this server counts nothing.</p>}
    </>
  );
}

function sinceText({ since, now }: Statistics): string {
  const weekday = new Date(since).toDateString() === new Date(now).toDateString() ? undefined : 'short';
  return new Date(since).toLocaleString('en-GB', {
    weekday,
    day: weekday && 'numeric',
    hour: '2-digit',
    minute: '2-digit',
  });
}

function Traffic(data: Statistics) {
  return (
    <>
      <Tiles {...data} />
      <Card
        title="Requests a second"
        aside={
          <span class="muted">
            {data.rule ?? 'All requests'}, totals since {sinceText(data)}
          </span>
        }
      >
        <Chart series={data.series} now={data.now} />
      </Card>
      <OverloadTables {...data} />
      <ClientTables {...data} />
    </>
  );
}

export function Overview() {
  const [range, setRange] = useChoice('range', '5m', RANGES);
  const [chosen, setChosen] = useChoice<string>('rule', '');
  const rule = chosen || undefined;
  const { data: last, problem } = usePolled((api) => api.statistics({ range, rule }), 1000, [range, rule]);
  // The answer to an earlier choice must not stand under the label of this one.
  const data = last?.range === range && last.rule === rule ? last : undefined;
  const names = new Set([...(last?.rules.map(({ name }) => name) ?? []), ...(rule ? [rule] : [])]);

  return (
    <>
      <div class="toolbar overview-toolbar">
        <select aria-label="Rule" value={chosen} onChange={(event) => setChosen(event.currentTarget.value)}>
          <option value="">All requests</option>
          {[...names].map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <div class="segments" role="group" aria-label="Time range">
          {RANGES.map((choice) => (
            <button aria-pressed={choice === range} onClick={() => setRange(choice)}>
              {choice}
            </button>
          ))}
        </div>
        <div class="end">{problem ? <Badge tone="banned">Not live</Badge> : last && <Health {...last} />}</div>
      </div>
      <Problem>{problem && `${problem}\nTrying again every second.`}</Problem>
      {!data && !problem && <Loading />}
      {data && (
        <div class={problem ? 'overview stack stale' : 'overview stack'}>
          <Notices {...data} />
          {isCounted(data) && <Traffic {...data} />}
          <RuleTable
            rules={data.rules}
            isCounted={isCounted(data)}
            chosen={rule}
            onChoose={(name) => setChosen(name ?? '')}
          />
          {isCounted(data) && <InstanceTable {...data} />}
        </div>
      )}
    </>
  );
}
