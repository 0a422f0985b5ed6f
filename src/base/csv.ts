/** A spreadsheet takes a cell that begins with one of these for a formula, and some skip the space before it. */
const FORMULA = /^[\t\r\n]|^\s*[=+\-@＝＋－＠]/;

/** One row, as RFC 4180 has it. Text is always quoted, since some spreadsheets also split at a semicolon or a tab. */
export function csvLine(cells: (string | number | null)[]): string {
  return `${cells.map((cell) => (typeof cell === 'string' ? quoted(cell) : (cell ?? ''))).join(',')}\r\n`;
}

function quoted(text: string): string {
  return `"${FORMULA.test(text) ? "'" : ''}${text.replaceAll('"', '""')}"`;
}
