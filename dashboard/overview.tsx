import { useState } from 'preact/hooks';
import { type Range, RANGES, type Statistics } from '../src/admin/api.ts';
import { count, plural, requestsIn, share } from '../src/admin/wording.ts';
import { Chart, LABELS, LINES } from './chart.tsx';
import { OverloadTables } from './overload.tsx';
import { ClientTables, InstanceTable, RuleTable } from './overview-tables.tsx';
import { Badge, Card, Loading, Problem } from './parts.tsx';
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

function Health({ store, instances }: Statistics) {
  const silent = instances.filter(({ status }) => status === 'silent').length;
  return (
    <>
      <Badge tone="good">{store === 'redis' ? 'Redis up' : 'Memory store'}</Badge>
      <Badge tone="plain">{plural(instances.length - silent, 'instance')}</Badge>
      {silent > 0 && <Badge tone="refused">{silent} silent</Badge>}
    </>
  );
}

export function Overview() {
  const [range, setRange] = useState<Range>('5m');
  const [rule, setRule] = useState<string>();
  const { data, problem } = usePolled((api) => api.statistics({ range, rule }), 1000, [range, rule]);

  return (
    <>
      <div class="toolbar">
        <select
          aria-label="Rule"
          value={rule ?? ''}
          onChange={(event) => setRule(event.currentTarget.value || undefined)}
        >
          <option value="">All requests</option>
          {data?.rules.map(({ name }) => (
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
        <div class="end">{problem ? <Badge tone="banned">Not live</Badge> : data && <Health {...data} />}</div>
      </div>
      <Problem>{problem && `${problem}\nTrying again every second.`}</Problem>
      {!data && !problem && <Loading />}
      {data && (
        <div class={problem ? 'stack stale' : 'stack'}>
          <Tiles {...data} />
          <Card title="Requests a second" aside={<span class="muted">{rule ?? 'All requests'}</span>}>
            <Chart series={data.series} />
          </Card>
          <OverloadTables {...data} />
          <ClientTables {...data} />
          <RuleTable rules={data.rules} chosen={rule} onChoose={setRule} />
          <InstanceTable {...data} />
        </div>
      )}
    </>
  );
}
