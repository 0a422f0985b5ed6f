import widthOf from 'string-width';
import { safeLine } from '../safe-text.js';
import { fit } from './format.js';
import { out, type Style } from './terminal.js';

export interface Column<Row> {
  title: string;
  /** Set if the title is somebody's name for a thing, which keeps its case. */
  isName?: boolean;
  /** The table makes it safe. */
  text(row: Row): string;
  style?(row: Row): Style | undefined;
  /** Whether it is cut to fit the window. Ids never should be. */
  shrinks?: boolean;
}

const GAP = '  ';
const NARROWEST = 10;

/** Aligned under a heading on a terminal. In a pipe it is only the rows, whole, with tabs between the cells. */
export function printTable<Row>(columns: Column<Row>[], rows: Row[]): void {
  if (out.isTerminal) printAligned(columns, rows);
  else for (const line of cellsOf(columns, rows)) out.line(line.join('\t'));
}

function cellsOf<Row>(columns: Column<Row>[], rows: Row[]): string[][] {
  return rows.map((row) => columns.map(({ text }) => safeLine(text(row))));
}

/** For a report, which people also read in a log. */
export function printAligned<Row>(columns: Column<Row>[], rows: Row[]): void {
  const cells = cellsOf(columns, rows);
  const widths = widthsOf(columns, cells);
  const print = (line: string[], styleOf: (column: Column<Row>) => Style | undefined): void => {
    const padded = columns.map((column, index) => {
      const width = widths[index] ?? 0;
      const [text, style] = [fit(line[index] ?? '', width), styleOf(column)];
      return (style ? out.paint(style, text) : text) + ' '.repeat(Math.max(0, width - widthOf(text)));
    });
    out.line(padded.join(GAP).trimEnd());
  };
  print(
    columns.map(({ title, isName }) => (isName ? safeLine(title) : title.toUpperCase())),
    () => 'dim',
  );
  for (const [index, row] of rows.entries()) print(cells[index] ?? [], ({ style }) => style?.(row));
}

/** The widest column that may shrink gives way first. */
function widthsOf<Row>(columns: Column<Row>[], cells: string[][]): number[] {
  const sized = columns.map(({ title, shrinks }, index) => ({
    shrinks,
    width: cells.reduce(
      (widest, line) => Math.max(widest, widthOf(line[index] ?? '')),
      widthOf(safeLine(title)),
    ),
  }));
  const total = sized.reduce((sum, { width }) => sum + width + GAP.length, -GAP.length);
  for (let excess = total - out.columns; excess > 0; excess--) {
    const [widest] = sized.filter(({ shrinks }) => shrinks).sort((a, b) => b.width - a.width);
    if (!widest || widest.width <= NARROWEST) break;
    widest.width--;
  }
  return sized.map(({ width }) => width);
}
