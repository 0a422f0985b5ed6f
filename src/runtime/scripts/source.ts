// Models are asked for the body of a function, and also write modules and fenced blocks. Every line keeps its number.

/** Where a statement may begin that calls a function by its name, or one that is written in place. */
const CALL = /(?<=^|[;}])[ \t]{0,40}(?:await |void )?(?:([\w$]+)\(|\((?:async|function)\b)/gm;
const DECLARED = /\b(?:function|const|let|var)\s+([\w$]+)/g;
const MOST_GUESSES = 50;

/** The script as an async function. If it exports a default function, that is called at its end. */
export function asFunction(source: string): string {
  return wrapped(bodyOf(source));
}

/**
 * If a script ends by calling a function of its own, as in `main()`, that call is awaited and gives its result.
 * Each of these takes another call for that last statement, and parses only if it is right.
 */
export function* awaitingLastCall(source: string): Generator<string> {
  const body = bodyOf(source);
  const declared = new Set([...body.matchAll(DECLARED)].map(([, name]) => name));
  const calls = [...body.matchAll(CALL)].filter(([, name]) => name === undefined || declared.has(name));
  for (const { index } of calls.slice(-MOST_GUESSES).reverse()) {
    const call = body.slice(index).replace(/^\s*void /, '');
    const end = call.lastIndexOf(';');
    const isLast =
      end >= 0 &&
      call
        .slice(end + 1)
        .replace(/\/\/.*/g, '')
        .trim() === '';
    yield wrapped(`${body.slice(0, index)} $last = (${isLast ? call.slice(0, end) : call}\n)`);
  }
}

function bodyOf(source: string): string {
  const [, fenced] = /^\s*```\w*(.*)```$/s.exec(source.trimEnd()) ?? [];
  const leading = source.slice(0, source.indexOf('```'));
  return fenced === undefined ? source : leading + fenced;
}

function wrapped(body: string): string {
  return `(async ($default, $last) => {${body}\n;return $last instanceof Promise ? $last : typeof $default === 'function' ? $default(globalThis) : $default ?? $last})`;
}

/** Only the line at which parsing stopped is changed, since others may be in a string. Nothing if it exports nothing. */
export function withoutExport(source: string, line: number): string | undefined {
  const lines = source.split('\n');
  const given = lines[line - 1] ?? '';
  const changed = given.replace(/^\s*export\s+(default\b)?/, (_, isDefault) =>
    isDefault ? ';$default =' : '',
  );
  return changed === given ? undefined : lines.with(line - 1, changed).join('\n');
}
