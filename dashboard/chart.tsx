import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import type { Outcome, Series } from '../src/admin/api.ts';
import { count } from '../src/admin/wording.ts';

export const LABELS: Record<Outcome, string> = {
  allowed: 'Allowed',
  refused: 'Refused',
  banned: 'Banned',
  shadow: 'Shadow would refuse',
};
export const LINES = Object.keys(LABELS) as Outcome[];

const HEIGHT = 230;
const darkMode = matchMedia('(prefers-color-scheme: dark)');
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

const HOUR_S = 3600;
const DAY_S = 24 * HOUR_S;

function clock(seconds: number, withSeconds: boolean): string {
  return new Date(seconds * 1000).toLocaleTimeString('en-GB', { timeStyle: withSeconds ? 'medium' : 'short' });
}

function day(seconds: number): string {
  return new Date(seconds * 1000).toLocaleDateString('en-GB', { weekday: 'short', day: 'numeric' });
}

/** Over days, a rate of one request in ten minutes still has to show. */
function rateText(rate: number): string {
  return rate < 1 ? compact.format(rate) : count(rate);
}

/**
 * Rates a second, each at the end of its step, or at `now` for the step that is still filling. Stretches of zero are
 * left out, as the lines would only hide each other there.
 */
function dataOf(series: Series, now: number): uPlot.AlignedData {
  const { start, stepMs } = series;
  const lengthOf = (index: number) => Math.max(1000, Math.min(stepMs, now - start - index * stepMs));
  const times = series.allowed.map((_, index) => (start + index * stepMs + lengthOf(index)) / 1000);
  const rates = (counts: number[]) =>
    counts.map((value, index) =>
      value || counts[index - 1] || counts[index + 1] ? (1000 * value) / lengthOf(index) : null,
    );
  return [times, ...LINES.map((name) => rates(series[name]))];
}

function optionsFor(host: HTMLElement): uPlot.Options {
  const style = getComputedStyle(host);
  const colour =
    (name: string, alpha = '') =>
    () =>
      style.getPropertyValue(`--${name}`).trim() + alpha;
  const axis = { stroke: colour('muted'), font: `12px ${style.fontFamily}`, ticks: { show: false } };
  return {
    width: host.clientWidth,
    height: HEIGHT,
    padding: [10, 16, 0, 0],
    cursor: { y: false, drag: { x: false, y: false } },
    legend: { markers: { width: 0, fill: (_, index) => `var(--${LINES[index - 1]})` } },
    scales: { y: { range: (_, __, max) => [0, (max || 1) * 1.08] } },
    axes: [
      {
        ...axis,
        size: 30,
        space: 70,
        incrs: [60, 120, 300, 600, 900, 1800, ...[1, 2, 3, 6, 12, 24, 48, 72].map((hours) => hours * HOUR_S)],
        grid: { show: false },
        values: (_, ticks, __, ___, step) =>
          ticks.map((tick) =>
            step >= DAY_S || (step >= HOUR_S && clock(tick, false) === '00:00') ? day(tick) : clock(tick, false),
          ),
      },
      {
        ...axis,
        size: 52,
        space: 40,
        grid: { stroke: colour('line'), width: 1 },
        values: (_, ticks) => ticks.map((tick) => compact.format(tick)),
      },
    ],
    series: [
      { label: 'Time', value: (_, time) => (time === null ? '' : `${day(time)} ${clock(time, true)}`) },
      ...LINES.map((name): uPlot.Series => ({
        label: LABELS[name],
        stroke: colour(name),
        fill: name === 'shadow' ? undefined : colour(name, '1c'),
        dash: name === 'shadow' ? [5, 4] : undefined,
        width: 1.75,
        points: { show: false },
        value: (_, rate) => (rate === null ? '' : `${rateText(rate)}/s`),
      })),
    ],
  };
}

export function Chart({ series, now }: { series: Series; now: number }) {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);

  useEffect(() => {
    const element = host.current!;
    const chart = (plot.current = new uPlot(optionsFor(element), dataOf(series, now), element));
    const observer = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: HEIGHT }));
    const repaint = () => chart.redraw();
    observer.observe(element);
    darkMode.addEventListener('change', repaint);
    return () => {
      darkMode.removeEventListener('change', repaint);
      observer.disconnect();
      chart.destroy();
    };
  }, []);
  useEffect(() => plot.current!.setData(dataOf(series, now)), [series]);

  return (
    <div class="chart">
      <div ref={host} role="img" aria-label="Requests a second over time, by outcome" />
      {LINES.every((name) => !series[name].some(Boolean)) && <p class="muted">No traffic to plot yet</p>}
    </div>
  );
}
