import { Counter, Gauge, type Registry } from 'prom-client';
import { PRIORITIES } from '../common/priorities.ts';
import type { AdmissionControl, LoadStatus } from '../overload/admission-control.ts';

const GAUGES: [name: string, help: string, read: (status: LoadStatus) => number][] = [
  ['limit', 'How many requests may run at once. +Inf while the service is healthy.', ({ limit }) => limit],
  ['running', 'Requests that are running.', ({ running }) => running],
  ['waiting', 'Requests that wait for their turn.', ({ waiting }) => waiting],
  [
    'event_loop_saturated',
    '1 while the event loop is what holds requests back.',
    (status) => +status.isEventLoopSaturated,
  ],
];

/** Puts the metrics of overload protection into a registry. Those of one name are added up. */
export function overloadMetrics(registry: Registry): Set<AdmissionControl> {
  const controls = new Set<AdmissionControl>();
  const registers = [registry];
  for (const [name, help, read] of GAUGES) {
    const gauge: Gauge = new Gauge({
      name: `weirgate_overload_${name}`,
      help,
      labelNames: ['name'],
      registers,
      collect() {
        const sums = new Map<string, number>();
        for (const control of controls) {
          const { name } = control.settings;
          sums.set(name, (sums.get(name) ?? 0) + read(control.status()));
        }
        for (const [name, sum] of sums) gauge.set({ name }, sum);
      },
    });
  }
  const shed: Counter = new Counter({
    name: 'weirgate_overload_shed_total',
    help: 'Requests that were shed, or in shadow mode would have been.',
    labelNames: ['name', 'priority', 'mode'],
    registers,
    collect() {
      shed.reset();
      for (const { settings, shed: counts } of controls) {
        const [name, mode] = [settings.name, settings.isShadow ? 'shadow' : 'enforce'];
        for (const priority of PRIORITIES) shed.inc({ name, priority, mode }, counts[priority]);
      }
    },
  });
  return controls;
}
