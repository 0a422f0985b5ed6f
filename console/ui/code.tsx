import './code.css';
import { structuredPatch } from 'diff';
import { type ReactNode, useMemo, useState } from 'react';
import { CopyButton } from './button.js';
import { highlight, highlightLines } from './highlight.js';

/** How much of one line a folded block shows, on average. */
const LINE_CHARACTERS = 160;

/** These marks reorder what is around them, so a command could read as another. */
export function visible(text: string): string {
  return text.replace(
    /[\u202a-\u202e\u2066-\u2069]/g,
    (mark) => `<U+${mark.charCodeAt(0).toString(16).toUpperCase()}>`,
  );
}

interface CodeProps {
  text: string;
  language?: string;
  /** Shows only so many lines until the rest is asked for. */
  foldAt?: number;
}

export function Code({ text, language = '', foldAt = Number.POSITIVE_INFINITY }: CodeProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const lines = useMemo(() => text.replace(/\n$/, '').split('\n'), [text]);
  const isLong = lines.length > foldAt + 2 || text.length > (foldAt + 2) * LINE_CHARACTERS;
  const shown = useMemo(() => {
    const part =
      isLong && !isOpen
        ? lines
            .slice(0, foldAt)
            .join('\n')
            .slice(0, foldAt * LINE_CHARACTERS)
        : text;
    return highlight(visible(part), language);
  }, [text, lines, language, foldAt, isLong, isOpen]);
  return (
    <div className="code">
      <pre>{shown}</pre>
      <CopyButton text={text} />
      {isLong && (
        <button type="button" className="unfold" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {isOpen
            ? 'Show less'
            : `Show all${lines.length > foldAt ? ` ${lines.length.toLocaleString()} lines` : ''}`}
        </button>
      )}
    </div>
  );
}

interface ListingProps {
  text: string;
  language: string;
  /** Counted from 1. */
  faultyLine?: number;
}

function scrollTo(line: HTMLElement | null): void {
  line?.scrollIntoView({ block: 'nearest' });
}

/** A whole program, with its lines numbered. */
export function Listing({ text, language, faultyLine }: ListingProps): ReactNode {
  const lines = useMemo(
    () =>
      highlightLines(visible(text.trimEnd()), language).map((line, index) =>
        index + 1 === faultyLine ? (
          <mark key={index} ref={scrollTo}>
            {line}
          </mark>
        ) : (
          <span key={index}>{line}</span>
        ),
      ),
    [text, language, faultyLine],
  );
  return (
    <div className="code listing">
      <pre>{lines}</pre>
      <CopyButton text={text} />
    </div>
  );
}

export function Json({ value, foldAt }: { value: unknown; foldAt?: number }): ReactNode {
  const text = useMemo(() => JSON.stringify(value, null, 2) ?? '', [value]);
  return <Code text={text} language="json" foldAt={foldAt} />;
}

export function languageOf(path: string): string {
  return path.split(/[./]/).at(-1)?.toLowerCase() ?? '';
}

const SIGNS: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'gap', '\\': 'gap' };

export function Diff({ before, after }: { before: string; after: string }): ReactNode {
  const lines = useMemo(() => changes(before, after), [before, after]);
  return <DiffLines lines={lines} />;
}

/** Each line starts with its sign, as in a unified diff. */
export function DiffLines({ lines }: { lines: string[] }): ReactNode {
  return (
    <div className="code diff">
      <pre>
        {lines.map((line, index) => (
          <span key={index} className={SIGNS[line[0] ?? '']}>
            {line.startsWith('@') ? `⋯${line.replaceAll('@', '')}` : `${line[0]} ${visible(line.slice(1))}`}
            {'\n'}
          </span>
        ))}
      </pre>
    </div>
  );
}

/** As in a unified diff, with "@" between hunks. Texts that have little in common are shown whole. */
function changes(before: string, after: string): string[] {
  const patch = structuredPatch('', '', `${before}\n`, `${after}\n`, '', '', {
    context: 3,
    maxEditLength: 1000,
  });
  const signed = (sign: string, text: string): string[] => text.split('\n').map((line) => sign + line);
  if (!patch) return [...signed('-', before), ...signed('+', after)];
  return patch.hunks.flatMap(({ lines }, index) => (index > 0 ? ['@', ...lines] : lines));
}
