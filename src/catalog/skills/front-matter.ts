// What a SKILL.md says of itself, between its two lines of dashes. People write that as "name: text", which is not always YAML.

import * as z from 'zod';
import { invalid } from '../../wire/errors.js';

export const SKILL_FILE = 'SKILL.md';
export const MAX_FRONT_MATTER_BYTES = 16 * 1024;

const FRONT_MATTER = /^(\s*---[ \t]*\n(?:[^\n]*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|$)/;
const BEFORE_FIELD = /^(?=[\w-]+[ \t]*:\s|(?:name|description):)/im;
/** YAML would take the rest of "Posts in #general" for a comment. */
const HASH_IN_TEXT = /^[^"'|>].*\s#[^\s#]/s;

const FIELDS = ['name', 'description'] as const;
type Field = (typeof FIELDS)[number];

const optionalText = z.string().optional().catch(undefined);
const fields = z.object({ name: optionalText, description: optionalText }).catch({});

/** Those of the two fields that it has. Every value is text, so that `name: 2024` is a name. */
export async function frontMatterOf(bytes: Uint8Array): Promise<z.output<typeof fields>> {
  const { parse } = (await import('yaml')).default;
  const asYaml = (text: string): z.output<typeof fields> => {
    try {
      return fields.parse(parse(text, { schema: 'failsafe', logLevel: 'error' }));
    } catch {
      return {};
    }
  };
  const found = FRONT_MATTER.exec(startOf(bytes))?.[1];
  if (found === undefined) {
    throw invalid(
      `It must begin with its name and description between two lines of "---", in at most ${MAX_FRONT_MATTER_BYTES / 1024} KB.`,
    );
  }
  const whole = asYaml(found);
  const read = (field: Field): string | undefined => {
    const written = writtenFor(field, found);
    if (written === undefined) return whole[field];
    if (field === 'description' && HASH_IN_TEXT.test(written)) return asText(written);
    return whole[field] ?? asYaml(`${field}: ${written}`)[field] ?? asText(written);
  };
  return Object.fromEntries(
    FIELDS.map((field) => [field, read(field)]).filter(([, value]) => value !== undefined),
  );
}

/** All that follows the field's colon, up to the next field. */
function writtenFor(field: Field, frontMatter: string): string | undefined {
  const label = new RegExp(`^${field}[ \\t]*:\\s*`, 'i');
  const [entry, twin] = frontMatter.split(BEFORE_FIELD).filter((each) => label.test(each));
  if (twin !== undefined && twin !== entry) throw invalid(`${field}: It is given twice. Keep one.`);
  return entry?.replace(label, '').replace(/^#.*\n/gm, '');
}

/** On one line, without the marks of a block, quotes around it all, or comments. */
function asText(written: string): string {
  const text = written
    .replace(/^[|>][+-]?[ \t]*\n/, '')
    .replace(/\s+/g, (space) => (space.includes('\n') ? '\n' : ' '))
    .trim();
  const [, , quoted] = /^(["'])(.*)\1$/s.exec(text) ?? [];
  return (quoted ?? text.replace(/ # .*/g, '')).replaceAll('\n', ' ');
}

function startOf(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true })
      .decode(bytes.subarray(0, MAX_FRONT_MATTER_BYTES), { stream: true })
      .replace(/\r\n?/g, '\n');
  } catch {
    throw invalid('It is not UTF-8 text. Save it as UTF-8.');
  }
}
