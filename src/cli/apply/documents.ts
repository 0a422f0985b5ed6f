// The documents of one file: YAML, JSON, or Markdown with front matter.

import { createReadStream } from 'node:fs';
import { readWhole } from '../../base/size-limits.js';
import { readDocuments, type YamlPart } from '../../config/yaml-file.js';
import { codeOf, messageOf } from '../../wire/errors.js';
import { decodeTextFile } from '../../wire/text-file.js';
import { MARKDOWN } from './layout.js';

const MAX_MB = 10;
const FRONT_MATTER = /^(\s*---[ \t]*\n(?:[^\n]*\n)*?)---[ \t]*(?:\n|$)/;
/** People write "description: Use when: tagging", which is not YAML. */
const DESCRIPTION_WITH_COLON = /(?<=^description:[ \t]+)[^\s"'|>[{#][^#\n]*:[ \t].*/m;

export interface Document extends Pick<YamlPart, 'value' | 'placeOf'> {
  /** What follows the front matter. */
  prose?: string;
}

export function shownName(file: string): string {
  return file === '-' ? 'stdin' : file;
}

/** Each item of a list counts as one. */
export async function documentsOf(file: string): Promise<Document[]> {
  const name = shownName(file);
  const source = file === '-' ? process.stdin : createReadStream(file);
  const tooLarge = (): Error => new Error(`It is over ${MAX_MB} MB. Split it into several files.`);
  const bytes = await readWhole(source, MAX_MB * 2 ** 20, tooLarge).catch((error: unknown) => {
    throw new Error(`${name}: ${codeOf(error) === 'ENOENT' ? 'There is no such file.' : messageOf(error)}`);
  });
  if (MARKDOWN.test(file)) return [await fromMarkdown(name, bytes)];
  return (await readDocuments(name, bytes)).flatMap((document) =>
    Array.isArray(document.value) ? document.items() : document,
  );
}

async function fromMarkdown(name: string, bytes: Buffer): Promise<Document> {
  const text = await decodeTextFile(bytes);
  if (text === undefined) throw new Error(`${name}: This is not text in UTF-8. Save it as that.`);
  const [whole, frontMatter] = FRONT_MATTER.exec(text) ?? [];
  if (!whole || !frontMatter)
    throw new Error(`${name}:1: It must begin with its fields between two lines of "---".`);
  const [fields = { value: {}, placeOf: () => `${name}:1` }] = await readDocuments(
    name,
    Buffer.from(frontMatter.replace(DESCRIPTION_WITH_COLON, (prose) => JSON.stringify(prose.trim()))),
  );
  return { ...fields, prose: text.slice(whole.length).trim() };
}
