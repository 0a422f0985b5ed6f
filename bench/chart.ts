// Draws the table of turns in docs/reference/server/performance.md, so that the chart holds no figure of its own.
// After a change to that table, run `npx tsx bench/chart.ts`.

import { readFileSync, writeFileSync } from 'node:fs';

const [WIDTH, LEFT, RIGHT, TOP, ROW] = [840, 350, 50, 64, 42];
const [INK, OURS, RELAY] = ['#1f2937', '#2563eb', '#9ca3af'];

const multipleIn = (cell = '') => Number(/^\s*([\d.]+) x/.exec(cell)?.[1] ?? 0);

const [table] = /^\|.*A bare relay.*\n(\|.*\n)+/m.exec(
  readFileSync('docs/reference/server/performance.md', 'utf8'),
);
const rows = table
  .split('\n')
  .map((line) => line.replaceAll('`', '').split('|'))
  .map(([, name, ours, relay]) => ({ name, ours: multipleIn(ours), relay: multipleIn(relay) }))
  .filter(({ ours }) => ours > 0);

const most = Math.max(...rows.map(({ ours }) => ours));
const across = (multiple: number) => Math.round(((WIDTH - LEFT - RIGHT) * multiple) / most);

const box = (x: number, y: number, width: number, height: number, fill: string) =>
  `<rect x="${x}" y="${y}" width="${width}" height="${height}" fill="${fill}"/>`;
const text = (x: number, y: number, words: string, more = '') =>
  `<text x="${x}" y="${y}"${more}>${words}</text>`;

function draw({ name, ours, relay }, index: number): string[] {
  const y = TOP + index * ROW;
  return [
    text(LEFT - 12, y + 16, name.trim(), ' text-anchor="end"'),
    box(LEFT, y + 3, across(ours), 17, OURS),
    box(LEFT, y + 22, across(relay), 7, RELAY),
    text(LEFT + across(ours) + 7, y + 16, `${ours.toFixed(1)} x`),
  ];
}

const title = 'Time, as a multiple of asking the model directly. Less is better.';
const height = TOP + rows.length * ROW + 4;
const legend = Object.entries({ Cuttle: OURS, 'A bare relay': RELAY });
const lines = [
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13" fill="${INK}">`,
  `<title>${title}</title>`,
  box(0, 0, WIDTH, height, '#fff'),
  text(LEFT, 22, title, ' font-weight="bold"'),
  ...legend.flatMap(([name, fill], index) => [
    box(LEFT + index * 120, 35, 12, 12, fill),
    text(LEFT + index * 120 + 18, 46, name),
  ]),
  ...rows.flatMap(draw),
  '</svg>',
];
writeFileSync('docs/images/performance.svg', `${lines.join('\n')}\n`);
