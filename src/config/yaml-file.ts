import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments } from 'yaml';
import type * as z from 'zod';
import { messageOf } from '../wire/errors.js';
import { describeIssues } from '../wire/parse.js';
import { decodeTextFile } from '../wire/text-file.js';

/** Each of a thousand items may use one anchor, and anchors that multiply each other are still refused. */
const MAX_ALIAS_USES = 2000;

/** A document, or an item of one that is a list. */
export interface YamlPart {
  value: unknown;
  /** `file:line` for a dotted field, or for the nearest one around it that is there. */
  placeOf(field?: string): string;
  items(): YamlPart[];
}

/** The documents of a YAML or JSON file that are not empty. An error gives the file and the line. */
export async function readDocuments(path: string, bytes: Buffer): Promise<YamlPart[]> {
  const text = await decodeTextFile(bytes);
  if (text === undefined) throw new Error(`${path}: This is not text in UTF-8. Save it as that.`);
  const lineCounter = new LineCounter();
  const place = (offset: number): string => `${path}:${Math.max(lineCounter.linePos(offset).line, 1)}`;

  const partOf = (document: Document, node: unknown, value: unknown): YamlPart => ({
    value,
    placeOf: (field = '') => place(offsetOf(document, node, field) ?? startOf(node) ?? 0),
    items: () =>
      isSeq(node) && Array.isArray(value)
        ? node.items.map((item, index) => partOf(document, item, value[index]))
        : [],
  });
  return parseAllDocuments(text, { lineCounter, prettyErrors: false, merge: true })
    .map((document) => {
      // What is only warned of, such as the tag in "system: !important", would lose text.
      const [fault] = [...document.errors, ...document.warnings];
      if (fault) throw new Error(`${place(fault.pos[0])}: ${fault.message}${hintAt(text, fault.pos[0])}`);
      try {
        return partOf(document, document.contents, document.toJS({ maxAliasCount: MAX_ALIAS_USES }));
      } catch (error) {
        throw new Error(`${place(document.range[0])}: ${messageOf(error)}`);
      }
    })
    .filter(({ value }) => value !== null);
}

/** Text that is copied from a web page may have these, which nobody can see. */
function hintAt(text: string, offset: number): string {
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset) + 1).split('\n', 1);
  return line.includes('\u00a0') ? '. The line has a no-break space (U+00A0): type a plain one.' : '';
}

/** Reads a file whose documents together make one mapping. An error gives the file, the line and the field. */
export async function parseYaml<Schema extends z.ZodType>(
  path: string,
  bytes: Buffer,
  schema: Schema,
): Promise<z.output<Schema>> {
  const sections = new Map<string, { value: unknown; document: YamlPart }>();
  for (const document of await readDocuments(path, bytes)) {
    if (!isMapping(document.value))
      throw new Error(`${document.placeOf()}: Expected lines like "name: value".`);
    for (const [name, value] of Object.entries(document.value)) {
      if (sections.has(name))
        throw new Error(`${document.placeOf(name)}: ${name}: An earlier document has this too.`);
      sections.set(name, { value, document });
    }
  }

  const result = schema.safeParse(
    Object.fromEntries([...sections].map(([name, { value }]) => [name, value])),
  );
  if (result.success) return result.data;
  const located = problemsIn(describeIssues(result.error)).map(({ field, message }) => {
    const [section = ''] = field.split('.');
    return `${sections.get(section)?.document.placeOf(field) ?? path}: ${message}`;
  });
  throw new Error(located.join('\n'));
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

const FIELD = String.raw`(?:[\w.[\]-]|"(?:[^"\\]|\\.)*")+(?=: )`;

/** Takes apart a refusal that reads "a.b: Why; c: Why". A message that names no field has an empty one. */
export function problemsIn(refusal: string): { field: string; message: string }[] {
  return refusal.split(new RegExp(`; (?=${FIELD})`)).map((message) => ({
    field: new RegExp(`^${FIELD}`).exec(message)?.[0].replaceAll('"', '') ?? '',
    message,
  }));
}

/** A key may itself hold dots, so each is tried against the start of the field. */
function offsetOf(document: Document, given: unknown, field: string): number | undefined {
  const node = isAlias(given) ? given.resolve(document) : given;
  const children = isMap(node)
    ? node.items.map(({ key, value }) => ({ name: String(isScalar(key) ? key.value : key), key, value }))
    : (isSeq(node) ? node.items : []).map((item, index) => ({ name: String(index), key: item, value: item }));
  const [child] = children
    .filter(({ name }) => `${field}.`.startsWith(`${name}.`))
    .sort((a, b) => b.name.length - a.name.length);
  if (!child || field === '') return undefined;
  return offsetOf(document, child.value, field.slice(child.name.length + 1)) ?? startOf(child.key);
}

function startOf(node: unknown): number | undefined {
  return isNode(node) ? node.range?.[0] : undefined;
}
