// What a SKILL.md says of itself, between its two lines of dashes.

import { invalid, messageOf } from '../../wire/errors.js';

export const SKILL_FILE = 'SKILL.md';
export const MAX_FRONT_MATTER_BYTES = 16 * 1024;

const FRONT_MATTER = /^(\s*---[ \t]*\n(?:[^\n]*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|$)/;

/** Every value is text, so that `name: 2024` is a name. Line numbers in an error are the file's. */
export async function frontMatterOf(bytes: Uint8Array): Promise<unknown> {
  const { parse } = (await import('yaml')).default;
  const found = FRONT_MATTER.exec(startOf(bytes))?.[1];
  if (found === undefined) {
    throw invalid(
      `It must begin with its name and description between two lines of "---", in at most ${MAX_FRONT_MATTER_BYTES / 1024} KB.`,
    );
  }
  try {
    return parse(found, { schema: 'failsafe', logLevel: 'error' }) || {};
  } catch (error) {
    const cause = messageOf(error).split('\n')[0]?.replace(/:$/, '');
    throw invalid(`Its front matter is not YAML: ${cause}. A value that holds ": " needs quotes.`);
  }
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
