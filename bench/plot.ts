import { writeFileSync } from 'node:fs';

const COLOURS = ['#2563eb', '#d97706', '#7c3aed', '#6b7280'];
const [LEFT, WIDTH, TOP, BAR, GAP] = [290, 420, 56, 8, 12];

export type Bars = [work: string, shares: number[]];

/** If `PLOT` names a file, writes an SVG of each contender's share under each load. */
export function plot(title: string, contenders: readonly string[], rows: readonly Bars[]) {
  if (!process.env.PLOT) return;
  const rowHeight = contenders.length * BAR + GAP;
  const height = TOP + rows.length * rowHeight + 16;
  const text = (x: number, y: number, words: string, anchor = 'start') =>
    `<text x="${x}" y="${y}" text-anchor="${anchor}">${words}</text>`;
  const bar = (x: number, y: number, width: number, index: number) =>
    `<rect x="${x}" y="${y}" width="${width.toFixed(1)}" height="${BAR - 1}" fill="${COLOURS[index]}"/>`;
  const parts = [
    ...contenders.map(
      (name, index) => bar(LEFT + 110 * index, 13, 12, index) + text(LEFT + 110 * index + 16, 20, name),
    ),
    text(LEFT - 24, 44, title, 'end'),
    ...[0, 25, 50, 75, 100].map((percent) => {
      const x = LEFT + (WIDTH * percent) / 100;
      return `<path d="M${x} ${TOP - 6}V${height - 16}" stroke="#e5e7eb"/>${text(x, 44, `${percent}%`, 'middle')}`;
    }),
    ...rows.flatMap(([work, shares], row) => [
      text(LEFT - 10, TOP + row * rowHeight + (contenders.length * BAR) / 2 + 3, work, 'end'),
      ...shares.map((share, index) =>
        bar(LEFT, TOP + row * rowHeight + index * BAR, Math.max(1, WIDTH * Math.min(1, share)), index),
      ),
    ]),
  ];
  const size = `viewBox="0 0 ${LEFT + WIDTH + 30} ${height}" font-family="sans-serif" font-size="12" fill="#111827"`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" ${size}>\n<rect width="100%" height="100%" fill="#fff"/>\n${parts.join('\n')}\n</svg>\n`;
  writeFileSync(process.env.PLOT, svg);
}
