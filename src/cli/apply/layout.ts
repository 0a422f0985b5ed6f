// Which files of a folder declare something, and what their paths say of them. It is the layout of Anthropic's `ant apply`.

import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, dirname, join, parse, resolve } from 'node:path';
import { decodeTextFile } from '../../wire/text-file.js';

/** Each may refer to those before it. */
export const TYPES = ['skill', 'environment', 'memory_store', 'vault', 'agent', 'deployment'] as const;
export type ResourceType = (typeof TYPES)[number];

export const DECLARING_FILE = /\.(ya?ml|json|md)$/i;
export const MARKDOWN = /\.md$/i;
export const SKILL_MD = /^skill\.md$/i;

const FOR_READERS = /^(readme|agents|claude|changelog|license|contributing)\.md$/i;
const STATES_TYPE = new RegExp(`\\btype["']?\\s*:\\s*["']?(${TYPES.join('|')})\\b`);
const FRONT_MATTER = /^\s*---/;

const normal = (name: string): string => name.toLowerCase().replaceAll('-', '_');
const typeOfFolder = (folder: string): ResourceType | undefined =>
  TYPES.find((type) => normal(basename(resolve(folder))) === `${type}s`);

/** From `x/agent.md`, `agents/x.md` or `agent_x.md`, tried in that order. A skill is a folder, so no other file is one. */
export function impliedBy(file: string): { type: ResourceType; name: string } | undefined {
  const { name, dir } = parse(resolve(file));
  const types = TYPES.filter((type) => type !== 'skill');
  const exact = types.find((type) => normal(name) === type);
  if (exact) return { type: exact, name: basename(dir) };
  const ofFolder = types.find((type) => type === typeOfFolder(dir));
  if (ofFolder) return { type: ofFolder, name };
  const prefix = types.find((type) => normal(name).startsWith(`${type}_`));
  return prefix && { type: prefix, name: name.slice(prefix.length + 1) };
}

export async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}

/** The SKILL.md of the skill that this path is the folder of, if it is one. */
export async function skillFileIn(path: string): Promise<string | undefined> {
  const name = (await isFolder(path)) ? (await readdir(path)).find((each) => SKILL_MD.test(each)) : undefined;
  return name && join(path, name);
}

/** `others` are those that might have been meant too. */
export async function filesAt(path: string): Promise<{ files: string[]; others: string[] }> {
  if (path === '-' || !(await isFolder(path))) return { files: [path], others: [] };
  const found = await candidatesIn(path, typeOfFolder(path) !== undefined);
  const isLaidOut = found.some((file) => isInLayout(file) && !isAtTop(file, path));
  const [files, others]: [string[], string[]] = [[], []];
  for (const file of found)
    ((await declares(file, isAtTop(file, path), isLaidOut)) ? files : others).push(file);
  return { files, others };
}

const isAtTop = (file: string, root: string): boolean => resolve(dirname(file)) === resolve(root);
const isInLayout = (file: string): boolean => SKILL_MD.test(basename(file)) || impliedBy(file) !== undefined;

/** It goes only into the folders of the layout, and below those, so the rest of a project is never searched. */
async function candidatesIn(folder: string, isWithinLayout: boolean): Promise<string[]> {
  const skill = await skillFileIn(folder);
  if (skill) return [skill];
  const found: string[] = [];
  const entries = (await readdir(folder, { withFileTypes: true })).sort((a, b) => (a.name < b.name ? -1 : 1));
  for (const entry of entries.filter(({ name }) => !/^(\.|node_modules$)/.test(name))) {
    const path = join(folder, entry.name);
    const linkedSkill = entry.isSymbolicLink() && isWithinLayout && (await skillFileIn(path));
    if (linkedSkill) found.push(linkedSkill);
    else if (!entry.isDirectory()) {
      if (DECLARING_FILE.test(path) && !FOR_READERS.test(entry.name)) found.push(path);
    } else if (isWithinLayout || typeOfFolder(path)) found.push(...(await candidatesIn(path, true)));
  }
  return found;
}

/** At the top of a project lie files of other programs, such as package.json. In a plain folder, all YAML and JSON is ours. */
async function declares(file: string, isTop: boolean, isLaidOut: boolean): Promise<boolean> {
  if (SKILL_MD.test(basename(file))) return true;
  const isImplied = impliedBy(file) !== undefined;
  if (!isImplied && !isTop) return false;
  if (!MARKDOWN.test(file) && (isImplied || !isLaidOut)) return basename(file) !== 'claude-lock.json';
  const text = (await decodeTextFile(await readFile(file))) ?? '';
  if (MARKDOWN.test(file) && !FRONT_MATTER.test(text)) return false;
  return isImplied || STATES_TYPE.test(text);
}
