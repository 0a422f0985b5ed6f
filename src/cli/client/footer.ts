// The lines at the bottom of a terminal that change in place, while all else scrolls past above them.

import widthOf from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { onExit, onFailure } from '../exit.js';

/** From top to bottom. Where the terminal is too short for all of them, the top is cut off. */
const PANES = ['unfinished', 'output', 'workflows', 'status', 'unread', 'input'] as const;
type PaneName = (typeof PANES)[number];

/** Gives a pane's lines, each time that the footer is drawn. Others' text in them has been through `safe`. */
type Pane = () => string[];

/** Stands in a pane's lines where the cursor belongs. */
export const CURSOR = '\0';

const FRAME_MS = 16;
const screen = process.stderr;
const panes = new Map<PaneName, Pane>();
/** What is on the screen, as far as the cursor. */
let drawn: { rowsAbove: string[]; cursorColumn: number } | undefined;
let isFrameDue = false;
let isHidden = !screen.isTTY || process.env.TERM === 'dumb';
let isLineOpen = false;

/** Shows a pane, or with none, removes it. */
export function setPane(name: PaneName, pane?: Pane): void {
  if (pane) panes.set(name, pane);
  else panes.delete(name);
  redrawFooter();
}

export function redrawFooter(): void {
  if (isHidden || isFrameDue) return;
  isFrameDue = true;
  setTimeout(draw, FRAME_MS).unref();
}

/** Until the text has ended its line, the footer stays away. */
export function writeAboveFooter(stream: NodeJS.WriteStream, text: string): void {
  eraseFooter();
  stream.write(text);
  if (stream.isTTY) isLineOpen = !text.endsWith('\n');
  redrawFooter();
}

export function eraseFooter(): void {
  if (drawn) screen.write(erasure());
  drawn = undefined;
}

/** A terminal that was made narrower has broken the rows again, so they are counted at its present width. */
function erasure(): string {
  if (!drawn) return '';
  const up = drawn.rowsAbove.reduce(
    (rows, row) => rows + Math.max(1, Math.ceil(widthOf(row) / columns())),
    Math.floor(drawn.cursorColumn / columns()),
  );
  return `${moveUp(up)}\r\x1b[J`;
}

function draw(): void {
  isFrameDue = false;
  if (isHidden || isLineOpen) return;
  const rows = visibleRows();
  if (rows.length === 0) return void eraseFooter();
  const marked = rows.findIndex((row) => row.includes(CURSOR));
  const cursorRow = marked < 0 ? rows.length - 1 : marked;
  const cursorColumn = widthOf(rows[cursorRow]?.split(CURSOR)[0] ?? '');
  const toCursor = marked < 0 ? '' : `${moveUp(rows.length - 1 - cursorRow)}\x1b[${cursorColumn + 1}G`;
  screen.write(`${erasure()}${rows.join('\n').replace(CURSOR, '')}${toCursor}`);
  drawn = { rowsAbove: rows.slice(0, cursorRow), cursorColumn };
}

/** A row that scrolled off the screen could not be erased. */
function visibleRows(): string[] {
  const height = Math.max(1, (screen.rows || 24) - 1);
  const rows = PANES.flatMap((name) => panes.get(name)?.().slice(-height) ?? []).flatMap((line) => {
    const plain = line.replaceAll('\t', '    ');
    if (widthOf(plain) < columns()) return plain;
    return wrapAnsi(plain, columns() - 1, { hard: true, trim: false }).split('\n');
  });
  const marked = rows.findIndex((row) => row.includes(CURSOR));
  const top = Math.max(0, Math.min(rows.length - height, marked < 0 ? rows.length : marked));
  return rows.slice(top, top + height);
}

function columns(): number {
  return Math.max(2, screen.columns || 80);
}

function moveUp(rows: number): string {
  return rows > 0 ? `\x1b[${rows}A` : '';
}

function hide(): void {
  eraseFooter();
  isHidden = true;
}

screen.on('resize', redrawFooter);
onFailure(hide);
onExit(hide);
