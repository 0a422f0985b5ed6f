// What the files of `cuttle apply` declare, with the files that they refer to.

import { basename, resolve } from 'node:path';
import { messageOf, quote } from '../../wire/errors.js';
import { documentsOf, shownName } from './documents.js';
import { filesAt, SKILL_MD, TYPES } from './layout.js';
import { type Manifest, manifestOf } from './manifest.js';
import { withPathsFollowed } from './paths.js';
import { readSkill } from './skills.js';

export interface Declarations {
  /** In an order in which they can be applied. */
  manifests: Manifest[];
  /** Each is a line for a person. */
  problems: string[];
  /** Files in the folders that were not used. */
  skipped: string[];
}

export async function readManifests(given: string[]): Promise<Declarations> {
  const manifests = new Map<string, Manifest>();
  const problems: string[] = [];
  const skipped: string[] = [];
  const included = new Set<string>();
  const byFile = new Map<string, Promise<Manifest[]>>();
  const unfollowed: [Manifest, file: string][] = [];
  const noted = (error: unknown): never[] => {
    problems.push(messageOf(error));
    return [];
  };

  const add = (manifest: Manifest, file: string): Manifest => {
    const { type, name, placeOf } = manifest;
    const twin = manifests.get(`${type} ${name}`);
    if (twin)
      throw new Error(
        `${placeOf('name')}: name: The ${type} ${quote(name)} is also declared at ${twin.placeOf('name')}.`,
      );
    manifests.set(`${type} ${name}`, manifest);
    unfollowed.push([manifest, file]);
    return manifest;
  };
  const read = async (file: string): Promise<Manifest[]> => {
    if (SKILL_MD.test(basename(file))) return [add(await readSkill(file, skipped), file)];
    return (await documentsOf(file)).flatMap((document) => {
      try {
        return add(manifestOf(document, file), file);
      } catch (error) {
        return noted(error);
      }
    });
  };
  const declaredIn = (file: string): Promise<Manifest[]> => {
    const declared = byFile.get(resolve(file)) ?? read(file).catch(noted);
    byFile.set(resolve(file), declared);
    return declared;
  };
  const valuesIn = async (file: string): Promise<unknown[]> => {
    included.add(resolve(file));
    return (await documentsOf(file)).map(({ value }) => value);
  };

  for (const path of given) {
    const { files, others } = await filesAt(path);
    skipped.push(...others);
    for (const file of files) await declaredIn(file);
  }
  // The list grows as paths lead to more files.
  for (const [manifest, file] of unfollowed)
    await withPathsFollowed(manifest, file, { declaredIn, valuesIn }).then((fields) => {
      manifest.fields = fields;
    }, noted);

  if (manifests.size + problems.length === 0)
    problems.push(
      `${given.map(shownName).join(', ')}: No agent, environment or other resource is declared here.`,
    );
  return {
    manifests: [...manifests.values()].sort((a, b) => rankOf(a) - rankOf(b)),
    problems,
    skipped: skipped.filter((file) => !byFile.has(resolve(file)) && !included.has(resolve(file))),
  };
}

/** A roster is one level deep, so agents that have one need only come after those that do not. */
function rankOf({ type, fields }: Manifest): number {
  return TYPES.indexOf(type) * 2 + (fields.multiagent ? 1 : 0);
}
