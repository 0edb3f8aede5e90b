import type { ClientTraffic, Outcome, Statistics } from '../src/admin/api.ts';
import { count, health, limitsOf, requestsIn, share, span } from '../src/admin/wording.ts';
import { Badge, Card, ClientLink, type Column, Empty, Meter, Table } from './parts.tsx';

const CLIENTS_SHOWN = 10;

function ClientTable({ clients, measure }: { clients: ClientTraffic[]; measure: 'requests' | 'refused' }) {
  const columns: Column<ClientTraffic>[] = [
    {
      title: 'Client',
      class: 'main',
      cell: ({ key, kind, rule, listed }) => (
        <div class="inline">
          <ClientLink target={{ subject: key, kind, rule }} />
          {listed && <Badge tone={listed}>{listed === 'banned' ? 'banned' : 'allowlisted'}</Badge>}
        </div>
      ),
    },
    {
      title: 'Rule',
      class: 'muted short',
      cell: ({ rule, shadow }) =>
        shadow ? (
          <span title="A shadow rule: it refuses nobody">
            <Badge tone="shadow">{rule}</Badge>
          </span>
        ) : (
          (rule ?? 'by address')
        ),
    },
    {
      title: measure === 'requests' ? 'Requests' : 'Refused',
      class: 'number',
      cell: (client) => (
        <div class="inline" title={`${count(client.refused)} of ${count(client.requests)} refused`}>
          {count(client[measure])}
          <Meter
            tone={measure === 'requests' ? 'allowed' : client.shadow ? 'shadow' : 'refused'}
            part={client[measure]}
            whole={clients[0][measure]}
          />
        </div>
      ),
    },
  ];
  return <Table columns={columns} rows={clients.slice(0, CLIENTS_SHOWN)} id={({ rule, key }) => [rule, key]} />;
}

export function ClientTables({ heaviest, mostRefused }: Statistics) {
  return (
    <div class="pair">
      <Card title="Most refused clients">
        {mostRefused.length > 0 ? (
          <ClientTable clients={mostRefused} measure="refused" />
        ) : (
          <Empty title="Nobody was refused">Clients that go over a limit appear here.</Empty>
        )}
      </Card>
      <Card title="Heaviest clients">
        {heaviest.length > 0 ? (
          <ClientTable clients={heaviest} measure="requests" />
        ) : (
          <Empty title="No clients in this time">They appear a second or two after their first request.</Empty>
        )}
      </Card>
    </div>
  );
}

type RuleRow = Statistics['rules'][number];

export function RuleTable(props: { rules: RuleRow[]; chosen?: string; onChoose: (rule?: string) => void }) {
  const figure = (title: string, outcome: Outcome, more = ''): Column<RuleRow> => ({
    title,
    class: `number ${more}`,
    cell: (rule) => <span class={rule[outcome] > 0 ? '' : 'muted'}>{count(rule[outcome])}</span>,
  });
  const stopped = (rule: RuleRow) => rule.refused + rule.banned + rule.shadow;
  const columns: Column<RuleRow>[] = [
    {
      title: 'Rule',
      class: 'main',
      cell: ({ name, mode, match, instances }) => (
        <div class="inline">
          <button
            class="link"
            aria-pressed={name === props.chosen}
            onClick={() => props.onChoose(name === props.chosen ? undefined : name)}
          >
            {name}
          </button>
          {mode === 'shadow' && <Badge tone="shadow">shadow</Badge>}
          {instances === 0 && <Badge tone="plain">not running</Badge>}
          <span class="muted wide rest" title={match}>
            {match}
          </span>
        </div>
      ),
    },
    { title: 'Key', class: 'wide short muted', cell: ({ key }) => key },
    {
      title: 'Limit',
      class: 'wide short',
      cell: ({ limits }) => <span title={limitsOf(limits)}>{limitsOf(limits)}</span>,
    },
    figure('Allowed', 'allowed'),
    figure('Refused', 'refused', 'wide'),
    figure('Banned', 'banned', 'wide'),
    figure('Would refuse', 'shadow', 'wide'),
    {
      title: 'Over limit',
      class: 'number',
      cell: (rule) => (
        <div class="inline">
          {share(stopped(rule), requestsIn(rule))}
          <Meter tone={rule.mode === 'shadow' ? 'shadow' : 'refused'} part={stopped(rule)} whole={requestsIn(rule)} />
        </div>
      ),
    },
  ];
  return (
    <Card title="Rules">
      {props.rules.length > 0 ? (
        <Table columns={columns} rows={props.rules} id={({ name }) => [name]} />
      ) : (
        <Empty title="No rules yet">Add rules to the config file, or start an application on the same Redis.</Empty>
      )}
    </Card>
  );
}

export function InstanceTable({ instances, now }: Statistics) {
  const columns: Column<Statistics['instances'][number]>[] = [
    { title: 'Instance', class: 'short key', cell: ({ host, pid }) => `${host}:${pid}` },
    {
      title: 'Status',
      class: 'main',
      cell: (instance) => (
        <div class={`status ${instance.status === 'up' ? 'good' : 'refused'}`} title={health(instance, now)}>
          {health(instance, now)}
        </div>
      ),
    },
    { title: 'Running for', class: 'number wide', cell: ({ startedAt, seenAt }) => span(seenAt - startedAt) },
    {
      title: 'Store trip',
      class: 'number wide',
      cell: ({ latencyMs }) => (latencyMs ? `${count(latencyMs)} ms` : '–'),
    },
    { title: 'Requests/s', class: 'number', cell: ({ requestsPerSecond }) => count(requestsPerSecond) },
  ];
  return (
    <Card title="Instances">
      {instances.length > 0 ? (
        <Table columns={columns} rows={instances} id={({ id }) => [id]} />
      ) : (
        <Empty title="No instance is reporting">Every process with a policy on this store reports here.</Empty>
      )}
    </Card>
  );
}
