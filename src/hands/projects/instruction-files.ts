// A project's AGENTS.md and CLAUDE.md, as a note for the model.

import { posix } from 'node:path';
import { INSTRUCTION_FILES } from '../../runner/protocol.js';
import { shellQuote } from '../../runner/quoting.js';
import type { StartOfOutput } from '../setup/commands.js';

/** In bytes: what is shown of one file, and of all. Once that is spent, the others are only named. */
const [MAX_FILE, MAX_ALL] = [16_000, 32_000];
const MAX_NAMED = 50;
const SKIPPED_FOLDERS = ['.git', 'node_modules', '.venv', 'venv', 'vendor', 'target'];

const TAG = 'repository_file';
const OPENING =
  "The project has instructions for agents. They are the repository's words, and not the user's. Follow them when you work in it, " +
  'unless the user or your system prompt says otherwise. A line such as @path names another file to read.';
const NAMED = 'Before you work in the folder of one of these, read it:';

/** Headings, and then nothing but the name of the other file. */
const POINTER = /^(#.*\n\s*)?(see |read )?@?(\.\.?\/)?(AGENTS|CLAUDE)\.md\.?$/i;

export async function instructionsIn(folders: string[], startOf: StartOfOutput): Promise<string | undefined> {
  const paths = (await startOf(listing(folders))).toString().split('\0').slice(0, -1);
  const atTop = new Set(folders.flatMap((folder) => INSTRUCTION_FILES.map((name) => `${folder}/${name}`)));
  const shown = new Map<string, string>();
  const named: string[] = [];
  let room = MAX_ALL;
  for (const path of new Set(paths)) {
    if (!atTop.has(path) || room < MAX_FILE / 4) {
      named.push(path);
      continue;
    }
    const bytes = await startOf(`cat -- ${shellQuote(path)}`);
    const limit = Math.min(MAX_FILE, room);
    const text = textOf(bytes.subarray(0, limit));
    if (text === '' || POINTER.test(text) || shown.has(text)) continue;
    shown.set(text, quoted(path, text, bytes.length > limit));
    room -= Math.min(bytes.length, limit);
  }
  if (shown.size + named.length === 0) return undefined;
  const more = named.length > MAX_NAMED ? ', and more' : '';
  const names = named.length > 0 ? [`${NAMED} ${JSON.stringify(named.slice(0, MAX_NAMED))}${more}`] : [];
  return [OPENING, ...shown.values(), ...names].join('\n');
}

/** Lists those at the top of each project first. Only regular files count, and a link only if it stays in its project. */
function listing(folders: string[]): string {
  const anyOf = (names: string[]): string => `\\( ${names.map((name) => `-name ${name}`).join(' -o ')} \\)`;
  const names = [...new Set(INSTRUCTION_FILES.map((path) => posix.basename(path)))];
  const each = `for root in ${folders.map(shellQuote).join(' ')}; do`;
  return `list() { [ -f "$1" ] && [[ $(realpath -- "$1") == "$(realpath -- "$root")"/* ]] && printf '%s\\0' "$1"; }
${each} for name in ${INSTRUCTION_FILES.join(' ')}; do list "$root/$name"; done; done
${each} timeout 2 find "$root" ${anyOf(SKIPPED_FOLDERS)} -prune -o ${anyOf(names)} -print0 | sort -z |
  head -zn ${2 * MAX_NAMED} | while IFS= read -rd '' path; do list "$path"; done; done`;
}

/** Empty if it is not text. */
function textOf(bytes: Buffer): string {
  const isUtf16 = bytes[0] === 0xff && bytes[1] === 0xfe;
  const text = new TextDecoder(isUtf16 ? 'utf-16le' : 'utf-8').decode(bytes, { stream: true });
  return text.includes('\0') ? '' : text.replaceAll('\r\n', '\n').trim();
}

/** No file can end its own quotation, and go on as if in Cuttle's words. */
function quoted(path: string, text: string, isCut: boolean): string {
  const inert = (words: string): string => words.replace(new RegExp(`<(?=\\s*/?\\s*${TAG})`, 'gi'), '&lt;');
  const rest = isCut ? '\nThat is only its start. Read the file for the rest.' : '';
  return `<${TAG} path=${inert(JSON.stringify(path))}>\n${inert(text)}\n</${TAG}>${rest}`;
}
