// What the files of `cuttle apply` declare.

import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { readWhole } from '../../base/size-limits.js';
import { isMapping, readDocuments, type YamlPart } from '../../config/yaml-file.js';
import { codeOf, messageOf, quote } from '../../wire/errors.js';

const MAX_MB = 10;
/** Each may refer to those before it. */
const TYPES = ['environment', 'agent', 'deployment'] as const;

export type Fields = Record<string, unknown>;

export interface Manifest {
  type: (typeof TYPES)[number];
  name: string;
  /** Set to choose among several of one name, or to rename. */
  id?: string;
  /** Those of the API's request to create it. */
  fields: Fields;
  placeOf: YamlPart['placeOf'];
}

/** In an order in which they can be applied. Each problem is a line for a person. */
export async function readManifests(given: string[]): Promise<{ manifests: Manifest[]; problems: string[] }> {
  const manifests = new Map<string, Manifest>();
  const problems: string[] = [];
  const noted = (error: unknown): never[] => {
    problems.push(messageOf(error));
    return [];
  };
  const add = (part: YamlPart): void => {
    const manifest = manifestOf(part);
    const { type, name, placeOf } = manifest;
    const twin = manifests.get(`${type} ${name}`);
    if (twin)
      throw new Error(
        `${placeOf('name')}: name: The ${type} ${quote(name)} is also declared at ${twin.placeOf('name')}.`,
      );
    manifests.set(`${type} ${name}`, manifest);
  };

  const files = await Promise.all(given.map(filesAt));
  for (const file of new Set(files.flat()))
    for (const part of await partsOf(file).catch(noted)) {
      try {
        add(part);
      } catch (error) {
        noted(error);
      }
    }
  if (manifests.size + problems.length === 0)
    problems.push(
      `${given.map(shownName).join(', ')}: No agent, environment or deployment is declared here.`,
    );
  return { manifests: [...manifests.values()].sort((a, b) => rankOf(a) - rankOf(b)), problems };
}

/** A roster is one level deep, so agents that have one need only come after those that do not. */
function rankOf({ type, fields }: Manifest): number {
  return TYPES.indexOf(type) * 2 + (fields.multiagent ? 1 : 0);
}

function shownName(file: string): string {
  return file === '-' ? 'stdin' : file;
}

async function filesAt(path: string): Promise<string[]> {
  if (path === '-' || !(await stat(path).catch(() => undefined))?.isDirectory()) return [path];
  const names = (await readdir(path)).filter((name) => /^[^.].*\.(ya?ml|json)$/i.test(name));
  return names.sort().map((name) => join(path, name));
}

async function partsOf(file: string): Promise<YamlPart[]> {
  const name = shownName(file);
  const source = file === '-' ? process.stdin : createReadStream(file);
  const tooLarge = (): Error => new Error(`It is over ${MAX_MB} MB. Split it into several files.`);
  const bytes = await readWhole(source, MAX_MB * 2 ** 20, tooLarge).catch((error: unknown) => {
    throw new Error(`${name}: ${codeOf(error) === 'ENOENT' ? 'There is no such file.' : messageOf(error)}`);
  });
  return (await readDocuments(name, bytes)).flatMap((document) =>
    Array.isArray(document.value) ? document.items() : document,
  );
}

function manifestOf({ value, placeOf }: YamlPart): Manifest {
  const refusal = (field: string, message: string): Error =>
    new Error(`${placeOf(field)}: ${field}: ${message}`);
  if (!isMapping(value)) throw new Error(`${placeOf()}: Expected lines like "type: agent".`);
  const { type: given, id, ...fields } = value;
  const type = TYPES.find((each) => each === given);
  if (!type)
    throw refusal('type', `${given == null ? 'Required:' : 'Must be'} agent, environment or deployment.`);
  const { name } = fields;
  if (typeof name !== 'string')
    throw refusal('name', name == null ? 'Required' : 'Must be text. Put it in quotes.');
  if (id !== undefined && typeof id !== 'string')
    throw refusal('id', `Must be the id of an existing ${type}.`);
  try {
    JSON.stringify(fields);
  } catch {
    throw new Error(`${placeOf()}: An alias is inside the value that it names.`);
  }
  return { type, name, id, fields, placeOf };
}
