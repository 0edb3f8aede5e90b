import type { Statistics } from '../src/admin/api.ts';
import { PRIORITIES, type Priority } from '../src/common/priorities.ts';
import { capacity, count } from '../src/admin/wording.ts';
import { Badge, Card, type Column, Meter, Table } from './parts.tsx';

type Row = Statistics['instances'][number] & { load: NonNullable<Statistics['instances'][number]['overload']>[number] };

const LOAD_COLUMNS: Column<Row>[] = [
  { title: 'Instance', class: 'short key', cell: ({ host, pid }) => `${host}:${pid}` },
  {
    title: 'Capacity',
    class: 'main',
    cell: ({ load }) => (
      <div class="inline">
        <div class={`status ${capacity(load) === 'healthy' ? 'good' : 'refused'}`}>{capacity(load)}</div>
        {load.isShadow && <Badge tone="shadow">shadow</Badge>}
      </div>
    ),
  },
  { title: 'Running', class: 'number', cell: ({ load }) => count(load.running) },
  { title: 'Waiting', class: 'number', cell: ({ load }) => count(load.waiting) },
];

/** Shown only where some instance has overload protection, or has shed in the range. */
export function OverloadTables({ instances, shed }: Statistics) {
  const rows = instances
    .filter(({ status }) => status === 'up')
    .flatMap((instance) =>
      (instance.overload ?? []).map((load, index) => ({ ...instance, id: `${instance.id}${index}`, load })),
    );
  const most = Math.max(...PRIORITIES.map((name) => shed[name].shed + shed[name].shadow));
  if (rows.length === 0 && most === 0) return null;
  const figure = (title: string, field: 'shed' | 'shadow'): Column<Priority> => ({
    title,
    class: 'number',
    cell: (name) => (
      <div class="inline">
        {count(shed[name][field])}
        <Meter tone={field === 'shed' ? 'refused' : 'shadow'} part={shed[name][field]} whole={most} />
      </div>
    ),
  });
  const hasShadow = rows.some(({ load }) => load.isShadow) || PRIORITIES.some((name) => shed[name].shadow > 0);
  return (
    <div class="pair">
      <Card title="Overload">
        <Table columns={LOAD_COLUMNS} rows={rows} id={({ id }) => [id]} />
      </Card>
      <Card title="Shed, by priority">
        <Table
          columns={[
            { title: 'Priority', class: 'main', cell: (name) => name },
            figure('Shed', 'shed'),
            ...(hasShadow ? [figure('Would shed', 'shadow')] : []),
          ]}
          rows={[...PRIORITIES]}
          id={(name) => [name]}
        />
      </Card>
    </div>
  );
}
