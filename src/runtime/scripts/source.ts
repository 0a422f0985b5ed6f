// Models are asked for the body of a function, and also write modules and fenced blocks. Every line keeps its number.

/** The script as an async function. If it exports a default function, that is called at its end. */
export function asFunction(source: string): string {
  const [, fenced] = /^\s*```\w*(.*)```$/s.exec(source.trimEnd()) ?? [];
  const leading = source.slice(0, source.indexOf('```'));
  const body = fenced === undefined ? source : leading + fenced;
  return `(async ($default) => {${body}\n;return typeof $default === 'function' ? $default(globalThis) : $default})`;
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
