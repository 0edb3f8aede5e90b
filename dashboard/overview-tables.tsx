import type { ClientTraffic, Outcome, Statistics } from '../src/admin/api.ts';
import { count, health, limitsOf, plural, requestsIn, share, span } from '../src/admin/wording.ts';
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
            <Badge tone="shadow">{rule} (shadow)</Badge>
          </span>
        ) : (
          (rule ?? 'by address')
        ),
    },
    {
      title: measure === 'requests' ? 'Requests' : clients[0].shadow ? 'Would refuse' : 'Refused',
      class: 'number',
      cell: (client) => (
        <div
          class="inline"
          title={`${count(client.refused)} of ${count(client.requests)} ${client.shadow ? 'would be refused' : 'refused'}`}
        >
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
  return (
    <Table columns={columns} rows={clients.slice(0, CLIENTS_SHOWN)} id={({ rule, kind, key }) => [rule, kind, key]} />
  );
}

/** What an empty table says must not contradict the totals beside it. */
function NoRefusedClients({ totals, rule }: Pick<Statistics, 'totals' | 'rule'>) {
  if (totals.refused + totals.banned === 0)
    return <Empty title="Nobody was refused">Clients that go over a limit appear here.</Empty>;
  return (
    <Empty title="No client is named">
      {rule
        ? 'Banned and denied clients are listed under All requests.'
        : 'The refused requests had no key or address.'}
    </Empty>
  );
}

export function ClientTables({ heaviest, mostRefused, wouldRefuse, totals, rule }: Statistics) {
  return (
    <div class="pair">
      <Card title="Most refused clients">
        {mostRefused.length > 0 ? (
          <ClientTable clients={mostRefused} measure="refused" />
        ) : (
          <NoRefusedClients totals={totals} rule={rule} />
        )}
      </Card>
      <Card title="Heaviest clients">
        {heaviest.length > 0 ? (
          <ClientTable clients={heaviest} measure="requests" />
        ) : (
          <Empty title={requestsIn(totals) > 0 ? 'No client is named' : 'No clients in this time'}>
            They appear a second or two after their first request.
          </Empty>
        )}
      </Card>
      {wouldRefuse.length > 0 && (
        <Card title="Shadow rules would refuse" aside={<span class="muted">They refuse nobody</span>}>
          <ClientTable clients={wouldRefuse} measure="refused" />
        </Card>
      )}
    </div>
  );
}

type RuleRow = Statistics['rules'][number];

export function RuleTable(props: {
  rules: RuleRow[];
  isCounted: boolean;
  chosen?: string;
  onChoose: (rule?: string) => void;
}) {
  // The counts are those of a name, and stand beside the first of its definitions.
  const hasCounts = (rule: RuleRow) => props.rules.find(({ name }) => name === rule.name) === rule;
  const figure = (title: string, outcome: Outcome): Column<RuleRow> => ({
    title,
    class: 'number',
    cell: (rule) => hasCounts(rule) && <span class={rule[outcome] > 0 ? '' : 'muted'}>{count(rule[outcome])}</span>,
  });
  const overLimit = (rule: RuleRow) => rule.refused + rule.shadow;
  const columns: Column<RuleRow>[] = [
    {
      title: 'Rule',
      class: 'main',
      cell: ({ name, mode, match, instances, hasConflict }) => (
        <div class="inline">
          <button
            class="link"
            aria-pressed={name === props.chosen}
            onClick={() => props.onChoose(name === props.chosen ? undefined : name)}
          >
            {name}
          </button>
          {mode === 'shadow' && <Badge tone="shadow">shadow</Badge>}
          {hasConflict && <Badge tone="refused">differs: {plural(instances, 'instance')}</Badge>}
          {instances === 0 && !hasConflict && <Badge tone="plain">not running</Badge>}
          <span class="muted rest" title={match}>
            {match}
          </span>
        </div>
      ),
    },
    { title: 'Key', class: 'short muted', cell: ({ key }) => key },
    {
      title: 'Limit',
      class: 'short',
      cell: ({ limits }) => <span title={limitsOf(limits)}>{limitsOf(limits)}</span>,
    },
  ];
  const figures: Column<RuleRow>[] = [
    figure('Allowed', 'allowed'),
    figure('Refused', 'refused'),
    figure('Banned', 'banned'),
    figure('Would refuse', 'shadow'),
    {
      title: 'Over limit',
      class: 'number',
      cell: (rule) =>
        hasCounts(rule) && (
          <div class="inline">
            {share(overLimit(rule), requestsIn(rule))}
            <Meter
              tone={rule.mode === 'shadow' ? 'shadow' : 'refused'}
              part={overLimit(rule)}
              whole={requestsIn(rule)}
            />
          </div>
        ),
    },
  ];
  return (
    <Card title="Rules">
      {props.rules.length > 0 ? (
        <Table
          columns={props.isCounted ? [...columns, ...figures] : columns}
          rows={props.rules}
          id={(rule) => [rule.name, hasCounts(rule) || props.rules.indexOf(rule)]}
        />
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
    { title: 'Running for', class: 'number', cell: ({ startedAt, seenAt }) => span(seenAt - startedAt) },
    {
      title: 'Store trip',
      class: 'number',
      cell: ({ latencyMs }) => (latencyMs ? `${count(latencyMs)} ms` : '–'),
    },
    {
      title: 'Requests/s',
      class: 'number',
      cell: ({ status, requestsPerSecond }) => (status === 'up' ? count(requestsPerSecond) : '–'),
    },
  ];
  return (
    <Card title="Instances">
      {instances.length > 0 ? (
        <Table columns={columns} rows={instances} id={({ id }) => [id]} />
      ) : (
        <Empty title="No instance is reporting">
          Every process with a policy or a limiter on this store reports here.
        </Empty>
      )}
    </Card>
  );
}
