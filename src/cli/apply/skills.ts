// A skill is a folder. Applying it uploads a version, unless the latest has the same files.

import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type Anthropic from '@anthropic-ai/sdk';
import { filesIn } from '../../catalog/skills/archives.js';
import { bundleFiles, bundleOf, type SkillBundle } from '../../catalog/skills/bundle.js';
import { pathOf, type SkillFile, SkillSizeLimit } from '../../catalog/skills/skill-files.js';
import { zip } from '../../catalog/skills/zips.js';
import { messageOf } from '../../wire/errors.js';
import { isLeftOutOfSkill } from '../../wire/skill-folders.js';
import { LATEST } from '../../wire/skills.js';
import { idempotent } from '../client/lists.js';
import type { FieldChange } from './changes.js';
import type { Manifest } from './manifest.js';

/** Adds to `skipped` what it leaves out. */
export async function readSkill(skillFile: string, skipped: string[]): Promise<Manifest> {
  const limit = new SkillSizeLimit();
  const files: SkillFile[] = [];
  const gather = async (folder: string, prefix: string): Promise<void> => {
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      const [file, path] = [join(folder, entry.name), pathOf(`${prefix}/${entry.name}`)];
      if (path === undefined) continue;
      if (isLeftOutOfSkill(entry.name)) skipped.push(file);
      else if (entry.isDirectory()) await gather(file, path);
      else if (entry.isFile()) {
        const { size, mode } = await stat(file);
        limit.add(size);
        files.push({ path, bytes: await readFile(file), executable: (mode & 0o100) !== 0 });
      } else throw new Error(`${file} is a link, or not a plain file. Put the file itself in its place.`);
    }
  };
  try {
    await gather(dirname(skillFile), basename(dirname(resolve(skillFile))));
    const bundle = await bundleFiles(files);
    return { type: 'skill', name: bundle.name, fields: {}, bundle, placeOf: () => skillFile };
  } catch (error) {
    throw new Error(`${skillFile}: ${messageOf(error).replace(/^files: (In SKILL\.md: )?/, '')}`);
  }
}

export async function changedFiles(
  client: Anthropic,
  id: string,
  bundle: SkillBundle,
): Promise<FieldChange[]> {
  const download = await client.beta.skills.versions.download(LATEST, { skill_id: id });
  const latest = await bundleOf([
    { filename: 'latest.zip', bytes: Buffer.from(await download.arrayBuffer()) },
  ]);
  const [before, after] = [await filesByPath(latest), await filesByPath(bundle)];
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((path) => !isDeepStrictEqual(before.get(path), after.get(path)))
    .map((path) => ({
      field: path,
      file: !before.has(path) ? 'added' : after.has(path) ? 'changed' : 'removed',
    }));
}

async function filesByPath({ tar }: SkillBundle): Promise<Map<string, SkillFile>> {
  const files = new Map<string, SkillFile>();
  for await (const file of filesIn(tar)) files.set(file.path, file);
  return files;
}

/** As a new skill, or as a version of the one with this id. Gives the skill's id. */
export async function uploadSkill(
  client: Anthropic,
  { name, tar }: SkillBundle,
  id: string | null,
): Promise<string> {
  const files = [new File([await zip(name, filesIn(tar), new Date())], `${name}.zip`)];
  if (id === null) return (await client.beta.skills.create({ files }, idempotent())).id;
  await client.beta.skills.versions.create(id, { files }, idempotent());
  return id;
}
