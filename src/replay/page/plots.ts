import { DAY_MS, formatDuration } from '../../options/duration.ts';
import type { LimitReport, Timeline } from '../report.ts';
import { counted, limitText, number } from '../wording.ts';
import { type Content, type Markup, markup } from './markup.ts';

/** A label, and its place from 0 to 100 along an axis. */
type Tick = [place: number, label: string];

const compact = new Intl.NumberFormat('en-US', { notation: 'compact' });

function round(place: number): number {
  return Math.round(place * 100) / 100;
}

/** Shapes are drawn on a square of 100 that stretches to fit, and labels outside it, so that text keeps its size. */
function plot(description: string, across: readonly Tick[], up: readonly Tick[], shapes: Content): Markup {
  const grid = up.map(([place, label]) => {
    const y = `${round(100 - place)}%`;
    return markup`<line class="grid" x2="100%" y1="${y}" y2="${y}"/><text class="up" x="-8" y="${y}">${label}</text>`;
  });
  const labels = across.map(([place, label]) => {
    const x = `${round(place)}%`;
    return markup`<line class="tick" x1="${x}" x2="${x}" y1="100%" y2="103%"/><text class="across" x="${x}" y="100%" dy="20">${label}</text>`;
  });
  return markup`<div class="plot"><svg role="img" aria-label="${description}">${grid}${labels}
<svg role="none" viewBox="0 0 100 100" preserveAspectRatio="none">${shapes}</svg></svg></div>`;
}

function legend(entries: readonly [style: string, label: string][]): Markup {
  return markup`<ul class="legend">${entries.map(([style, label]) => markup`<li class="${style}">${label}</li>`)}</ul>`;
}

/** The least of 1, 2, 5, 10, 20… that is at least `value`. */
function roundStep(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= value)!;
}

const TICK_SECONDS = [1, 5, 15, 30, 60, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
const MOST_TIME_TICKS = 5;

function timeTicks(startMs: number, spanMs: number): Tick[] {
  const least = spanMs / MOST_TIME_TICKS;
  const everyMs =
    (TICK_SECONDS.find((seconds) => seconds * 1000 >= least) ?? Math.ceil(least / DAY_MS) * 86_400) * 1000;
  const ticks: Tick[] = [];
  for (let time = Math.ceil(startMs / everyMs) * everyMs; time <= startMs + spanMs; time += everyMs) {
    const date = new Date(time);
    const day = date.toUTCString().slice(spanMs > 300 * DAY_MS ? 8 : 5, spanMs > 300 * DAY_MS ? 16 : 11);
    const clock = date.toISOString().slice(11, everyMs < 60_000 ? 19 : 16);
    ticks.push([(100 * (time - startMs)) / spanMs, time % DAY_MS === 0 ? day : clock]);
  }
  return ticks;
}

/** Bars of requests, with the refused ones at their foot. */
export function trafficPlot({ startMs, stepMs, requests, refused }: Timeline, refusal = 'refused'): Markup {
  const highest = Math.max(1, ...requests);
  const every = roundStep(highest / 4);
  const lines = Math.ceil(highest / every);
  const width = 100 / requests.length;
  const bar = (style: string, step: number, count: number): Content => {
    // A few refusals among many requests must still show.
    const height = round(Math.max(1, (100 * count) / (lines * every)));
    return (
      count > 0 &&
      markup`<rect class="${style}" x="${round((step + 0.1) * width)}" y="${round(100 - height)}" width="${round(0.8 * width)}" height="${height}"/>`
    );
  };
  const bars = requests.map((count, step) => {
    const time = new Date(startMs + step * stepMs).toISOString().slice(0, 19).replace('T', ' ');
    const title = `${time}: ${counted(count, 'request')}, ${number(refused[step])} ${refusal}`;
    return (
      count > 0 &&
      markup`<g><title>${title}</title>${bar('requests', step, count)}${bar('refused', step, refused[step])}</g>`
    );
  });
  const up = Array.from({ length: lines + 1 }, (_, line): Tick => [(100 * line) / lines, compact.format(line * every)]);
  const caption = `Requests per ${formatDuration(stepMs)}, UTC`;
  return markup`<figure><figcaption>${caption}</figcaption>
${plot(caption, timeTicks(startMs, requests.length * stepMs), up, bars)}
${legend([
  ['requests', 'requests'],
  ['refused', refusal],
])}</figure>`;
}

/** A logarithmic axis from 1 to beyond `highest`. What is below 1 is at its start. */
function logAxis(highest: number, margin: number): { ticks: Tick[]; place: (value: number) => number } {
  const decades = Math.log10(Math.max(highest, 5) * 1.25);
  const place = (value: number): number => (value < 1 ? 0 : margin + ((100 - margin) * Math.log10(value)) / decades);
  const ticks: Tick[] = [];
  for (let power = 0; power <= decades; power += Math.ceil(decades / 6)) {
    for (const value of (decades < 2.5 ? [1, 2, 5] : [1]).map((factor) => factor * 10 ** power)) {
      if (place(value) <= 100) ticks.push([place(value), compact.format(value)]);
    }
  }
  return { ticks, place };
}

/** For each size of the limit, how many clients peak above it. */
export function peakPlot(limit: LimitReport, title: string): Markup {
  const { distribution, peak, count, burst } = limit;
  let above = distribution.reduce((sum, { clients }) => sum + clients, 0);
  const x = logAxis(Math.max(peak.max, burst ?? count), 0);
  const y = logAxis(above, 10);
  const steps = new Map([[0, y.place(above)]]);
  for (const step of distribution) steps.set(round(x.place(step.peak)), y.place((above -= step.clients)));
  const path = Array.from(steps, ([across, up]) => `H${across}V${round(100 - up)}`).join('');
  const marks: [style: string, size: number, label: string][] = [
    ['now', burst ?? count, `now ${limitText(limit, burst ?? count)}`],
    ['p99', peak.p99, `${limitText(limit, peak.p99)} spares 99%`],
    ['p999', peak.p999, `${limitText(limit, peak.p999)} spares 99.9%`],
  ];
  const shapes = [
    markup`<path class="curve" d="M0 100${path}"/>`,
    marks.map(([style, size]) => markup`<path class="mark ${style}" d="M${round(x.place(size))} 0V100"/>`),
  ];
  const caption = `Clients that would be refused, by ${burst === undefined ? `limit per ${limit.window}` : 'burst'}${title}`;
  return markup`<figure><figcaption>${caption}</figcaption>
${plot(caption, x.ticks, [[0, '0'], ...y.ticks], shapes)}
${legend(marks.map(([style, , label]) => [`mark ${style}`, label]))}</figure>`;
}
