// Markdown as a terminal shows it, while it is still being written.

import markdownIt, { type Token } from 'markdown-it';
import widthOf from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { safe, safeLine } from '../safe-text.js';
import { setPane } from './footer.js';
import { out, type Style } from './terminal.js';

/** A paragraph, a heading, a table or a line of code. Only the last of a text can change as the text grows. */
type Piece = () => string[];

/** A line from which the text can be parsed without what is above it, given the fence that it is in, if any. */
interface FreshStart {
  line: number;
  piecesAbove: number;
  fence: string;
}

/** A list item or a quotation, and what it puts before its first line and before the others. */
interface Margin {
  first: string;
  rest: string;
}

// A link that is defined further down would change what has been printed.
const blockParser = markdownIt().disable(['reference', 'inline']);
const inlineParser = markdownIt();
const INLINE_STYLES: Record<string, Style> = {
  strong: 'bold',
  em: 'italic',
  s: 'strikethrough',
  a: 'underline',
};
const LEAST_COLUMNS = 20;
/** A block with no fresh start in it, such as a table, is parsed again only once it has grown by this factor. */
const GROWTH = 1.05;

/** Prints each piece once it is finished. Until then, it is shown in the footer. */
export class MarkdownStream {
  /** The text since its latest fresh start, and how many of its pieces have been printed. */
  private source = '';
  private printed = 0;
  private parsedLength = 0;

  write(text: string): void {
    this.source += text;
    if (text.includes('\n') && this.source.length > this.parsedLength * GROWTH) this.printFinished();
    let lines: string[] | undefined;
    setPane('unfinished', () => (lines ??= this.unprinted().flatMap((piece) => piece())));
  }

  end(): void {
    setPane('unfinished');
    this.print(this.unprinted());
  }

  private printFinished(): void {
    const { pieces, freshStarts } = parse(this.source.slice(0, this.source.lastIndexOf('\n') + 1));
    this.print(pieces.slice(this.printed, -1));
    // One printed piece is kept, since the space above the next depends on it.
    const start = freshStarts.findLast(({ piecesAbove }) => piecesAbove < this.printed);
    if (start) {
      this.source = start.fence + this.source.split('\n').slice(start.line).join('\n');
      this.printed -= start.piecesAbove;
    }
    this.parsedLength = this.source.length;
  }

  private unprinted(): Piece[] {
    return parse(this.source).pieces.slice(this.printed);
  }

  private print(pieces: Piece[]): void {
    this.printed += pieces.length;
    out.write(pieces.flatMap((piece) => piece().map((line) => `${line}\n`)).join(''));
  }
}

function parse(markdown: string): { pieces: Piece[]; freshStarts: FreshStart[] } {
  const source = safe(markdown);
  const sourceLines = source.split('\n');
  const tokens = blockParser.parse(source, {});
  const pieces: Piece[] = [];
  const freshStarts: FreshStart[] = [];
  const margins: Margin[] = [];
  const startAt = (line: number, fence = ''): void =>
    void freshStarts.push({ line, piecesAbove: pieces.length, fence });

  /** A blank line above the piece's first line in the source is kept. */
  const add = (start: Token | undefined, paint: (columns: number) => string[]): void => {
    const above = sourceLines[(start?.map?.[0] ?? 0) - 1];
    const isApart = pieces.length > 0 && above !== undefined && /^[\s>]*$/.test(above);
    const first = margins.map((margin) => margin.first).join('');
    const rest = margins.map((margin) => margin.rest).join('');
    for (const margin of margins) margin.first = margin.rest;
    pieces.push(() => [
      ...(isApart ? [above.includes('>') ? rest.trimEnd() : ''] : []),
      ...paint(Math.max(LEAST_COLUMNS, out.columns - 1 - widthOf(rest))).map(
        (line, index) => `${index === 0 ? first : rest}${line}`,
      ),
    ]);
  };

  for (const [index, token] of tokens.entries()) {
    const text = tokens[index + 1]?.content ?? '';
    const [top = 0] = token.map ?? [];
    const topLine = sourceLines[top] ?? '';
    // At the start of a text, an item with a bar in it could be read as the head of a table.
    const isOuterItem = token.type === 'list_item_open' && token.level === 1 && !topLine.includes('|');
    if (token.map && (token.level === 0 || isOuterItem)) startAt(top);
    switch (token.type) {
      case 'blockquote_open':
        margins.push({ first: out.paint('dim', '│ '), rest: out.paint('dim', '│ ') });
        break;
      case 'list_item_open': {
        const first = token.info ? `${token.info}${token.markup} ` : '• ';
        margins.push({ first, rest: ' '.repeat(first.length) });
        if (tokens[index + 1]?.type === 'list_item_close') add(token, () => ['']);
        break;
      }
      case 'blockquote_close':
      case 'list_item_close':
        margins.pop();
        break;
      case 'paragraph_open':
        add(token, (columns) => wrapped(inline(text), columns));
        break;
      case 'heading_open':
        add(token, (columns) =>
          wrapped(
            out.hasColour ? inline(text, ['bold', 'magenta']) : `${token.markup} ${inline(text)}`,
            columns,
          ),
        );
        break;
      case 'hr':
        add(token, (columns) => [out.paint('dim', '─'.repeat(Math.min(columns, 40)))]);
        break;
      case 'fence':
      case 'code_block':
        // The terminal breaks a long line of code itself, and so it can be copied whole.
        for (const [number, line] of token.content.replace(/\n$/, '').split('\n').entries()) {
          if (token.type === 'fence' && token.level === 0)
            startAt(top + 1 + number, `${' '.repeat(topLine.indexOf(token.markup))}${token.markup}\n`);
          add(number === 0 ? token : undefined, () => [`  ${out.paint('cyan', line)}`]);
        }
        break;
      case 'table_open':
        add(token, (columns) => table(rowsOf(tokens, index), columns));
        break;
    }
  }
  return { pieces, freshStarts };
}

/** Each piece of text is made safe again, since an entity such as `&#x202e;` has been decoded by now. */
function inline(markdown: string, around: Style[] = []): string {
  const styles = [...around];
  const paint = (text: string): string =>
    styles.reduce((inner, style) => out.paint(style, inner), safe(text));
  const tokens = inlineParser.parseInline(markdown, {})[0]?.children ?? [];
  const addressOf = (token: Token | undefined, name: string): string =>
    out.paint('dim', ` (${safeLine(String(token?.attrGet(name)))})`);
  let link: Token | undefined;
  return tokens
    .map((token) => {
      if (token.nesting === 1) styles.push(INLINE_STYLES[token.tag] ?? 'reset');
      if (token.nesting === -1) styles.pop();
      switch (token.type) {
        case 'link_open':
          link = token;
          return '';
        case 'link_close':
          return token.markup === 'autolink' ? '' : addressOf(link, 'href');
        case 'image':
          return `${paint(token.content)}${addressOf(token, 'src')}`;
        case 'code_inline':
          return out.hasColour ? out.paint('cyan', paint(token.content)) : `\`${safe(token.content)}\``;
        case 'softbreak':
        case 'hardbreak':
          return '\n';
        default:
          return token.content && paint(token.content);
      }
    })
    .join('');
}

function wrapped(text: string, columns: number): string[] {
  return text
    .split('\n')
    .flatMap((line) => (widthOf(line) <= columns ? line : wrapAnsi(line, columns).split('\n')));
}

/** The cells of the table that opens at this token. */
function rowsOf(tokens: Token[], start: number): string[][] {
  const rows: string[][] = [];
  for (let index = start; tokens[index]?.type !== 'table_close'; index++) {
    const { type, content = '' } = tokens[index] ?? {};
    if (type === 'tr_open') rows.push([]);
    if (type === 'inline') rows.at(-1)?.push(inline(content, rows.length === 1 ? ['bold'] : []));
  }
  return rows;
}

/** A table that is too wide is shown a row at a time, with each cell beside its heading. */
function table([headings = [], ...rows]: string[][], columns: number): string[] {
  const widths = headings.map((heading, column) =>
    rows.reduce((widest, row) => Math.max(widest, widthOf(row[column] ?? '')), widthOf(heading)),
  );
  const rule = widths.map((width) => '─'.repeat(width)).join('  ');
  if (rule.length > columns && rows.length > 0)
    return rows
      .flatMap((row) => [
        '',
        ...row.flatMap((cell, column) => wrapped(`${headings[column]}: ${cell}`, columns)),
      ])
      .slice(1);
  const aligned = (row: string[]): string =>
    row
      .map((cell, column) => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell)))
      .join('  ')
      .trimEnd();
  return [aligned(headings), out.paint('dim', rule), ...rows.map(aligned)];
}
