// From the parts of an upload to a skill that has been checked.

import { posix } from 'node:path';
import { ApiError, invalid, quote } from '../../wire/errors.js';
import { parse } from '../../wire/parse.js';
import { type FrontMatter, frontMatter } from '../../wire/skills.js';
import { tarOf } from './archives.js';
import { frontMatterOf, SKILL_FILE } from './front-matter.js';
import { pathOf, type SkillFile, SkillSizeLimit } from './skill-files.js';
import { unzip } from './zips.js';

export interface SkillBundle extends FrontMatter {
  tar: Buffer;
}

export interface NamedBytes {
  filename: string;
  bytes: Buffer;
}

/** `parts` are the skill's files, or one zip of them. */
export async function bundleOf(parts: NamedBytes[]): Promise<SkillBundle> {
  const [first] = parts;
  if (!first) throw invalid("files: Required. Send the skill's files, or one zip of them.");
  const isZip = parts.length === 1 && first.bytes.toString('latin1', 0, 2) === 'PK';
  return bundleFiles(isZip ? await unzip(first.bytes) : parts.flatMap(fileOf));
}

/** For files whose paths have been through `pathOf`. */
export async function bundleFiles(given: SkillFile[]): Promise<SkillBundle> {
  const limit = new SkillSizeLimit();
  for (const { bytes } of given) limit.add(bytes.length);
  const main = mainFileOf(given);
  const folder = main.path.slice(0, -SKILL_FILE.length);

  const files = given.map((file): SkillFile => {
    if (!file.path.startsWith(folder))
      throw invalid(`files: ${quote(file.path)} is outside ${quote(folder)}, the folder of ${SKILL_FILE}.`);
    // Neither a part nor a zip from Windows has a mode.
    const executable = file.executable || file.bytes.toString('latin1', 0, 2) === '#!';
    return { ...file, executable, path: file === main ? SKILL_FILE : file.path.slice(folder.length) };
  });
  refuseClashes(files.map(({ path }) => path));
  files.sort((a, b) => (a.path < b.path ? -1 : 1));
  return { ...(await described(main.bytes, posix.basename(folder))), tar: await tarOf(files) };
}

function fileOf({ filename, bytes }: NamedBytes): SkillFile[] {
  const path = pathOf(filename);
  return path === undefined ? [] : [{ path, bytes, executable: false }];
}

/** The one nearest the top. Where people write it, Skill.md is the same name. */
function mainFileOf(files: SkillFile[]): SkillFile {
  const depthOf = ({ path }: SkillFile): number => path.split('/').length;
  const [main] = files
    .filter(({ path }) => /(^|\/)skill\.md$/i.test(path))
    .sort((a, b) => depthOf(a) - depthOf(b));
  if (!main) throw invalid(`files: A skill needs a ${SKILL_FILE} at the top of its folder.`);
  return main;
}

function refuseClashes(paths: string[]): void {
  // Sorted so, what is in a folder comes straight after the folder's own name.
  const keys = paths.map((path) => `${path}/`).sort();
  const clash = keys.find((key, index) => keys[index + 1]?.startsWith(key));
  if (clash)
    throw invalid(`files: Two files, or a file and a folder, are named ${quote(clash.slice(0, -1))}.`);
}

async function described(bytes: Buffer, folder: string): Promise<FrontMatter> {
  try {
    return parse(frontMatter, { ...(folder && { name: folder }), ...(await frontMatterOf(bytes)) });
  } catch (error) {
    throw error instanceof ApiError ? invalid(`files: In ${SKILL_FILE}: ${error.message}`) : error;
  }
}
