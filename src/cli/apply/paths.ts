// A field may give the path of a file in place of a name. The path is relative to the file that holds the field.

import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, dirname, extname, join } from 'node:path';
import { isMapping } from '../../config/yaml-file.js';
import { quote } from '../../wire/errors.js';
import { DECLARING_FILE, isFolder, type ResourceType, SKILL_MD, skillFileIn } from './layout.js';
import type { Fields, Manifest } from './manifest.js';
import { referenceAt } from './references.js';

interface Files {
  declaredIn(file: string): Promise<Manifest[]>;
  valuesIn(file: string): Promise<unknown[]>;
}

/** An agent's lists whose items may come from a file of plain data. */
const INCLUDES = /^(tools|mcp_servers)\.\d+$/;

/** The lists whose items are objects in the API, and may be written as a name or a path alone. */
const ITEMS: { at: RegExp; type: ResourceType; itemFor(name: string): Fields }[] = [
  { at: /^skills\.\d+$/, type: 'skill', itemFor: (skill_id) => ({ type: 'custom', skill_id }) },
  {
    at: /^resources\.\d+$/,
    type: 'memory_store',
    itemFor: (memory_store_id) => ({ type: 'memory_store', memory_store_id }),
  },
];

/** The fields, with a name or the file's data in place of each path. */
export async function withPathsFollowed(manifest: Manifest, file: string, files: Files): Promise<Fields> {
  const refusal = (field: string, message: string): Error =>
    new Error(`${manifest.placeOf(field)}: ${field}: ${message}`);
  const located = (path: string): string => join(dirname(file), path);
  const isPath = (text: string): boolean =>
    /^\.\.?\//.test(text) ||
    text.includes('/*') ||
    ((DECLARING_FILE.test(text) || text.includes('/')) && existsSync(located(text)));

  const filesFor = async (field: string, path: string, type?: ResourceType): Promise<string[]> => {
    const found = await matching(located(path), type === 'skill');
    if (found.length > 0) return found;
    throw refusal(
      field,
      `There is no ${type === 'skill' ? 'folder with a SKILL.md' : 'file'} at ${quote(path)}.`,
    );
  };
  const namesFor = async (field: string, text: string, type: ResourceType): Promise<string[]> => {
    if (!isPath(text)) return [text];
    const names: string[] = [];
    for (const each of await filesFor(field, text, type)) {
      const [only, other] = (await files.declaredIn(each)).filter((declared) => declared.type === type);
      if (!only || other) throw refusal(field, `${each} must declare exactly one ${type.replace('_', ' ')}.`);
      names.push(only.name);
    }
    return names;
  };

  /** One value may stand for several. */
  const follow = async (value: unknown, field: string): Promise<unknown[]> => {
    const { path: text, ...extras } = isMapping(value) ? value : { path: value };
    const item = ITEMS.find(({ at }) => at.test(field));
    const type = item?.type ?? referenceAt(manifest.type, field);
    if (typeof text === 'string' && type) {
      const names = await namesFor(field, text, type);
      if (item) return names.map((name) => ({ ...extras, ...item.itemFor(name) }));
      const { version, ...others } = extras;
      const [unknown] = Object.keys(others);
      if (unknown) throw refusal(`${field}.${unknown}`, 'Unknown field');
      return names.map((id) => (version === undefined || version === 'latest' ? id : { type, id, version }));
    }
    if (typeof value === 'string' && INCLUDES.test(field) && isPath(value))
      return (await Promise.all((await filesFor(field, value)).map(files.valuesIn))).flat();
    if (isMapping(value)) return [await followFields(value, `${field}.`)];
    if (!Array.isArray(value)) return [value];
    const items: unknown[] = [];
    for (const [index, each] of value.entries()) items.push(...(await follow(each, `${field}.${index}`)));
    return [items];
  };
  const followFields = async (fields: Fields, prefix: string): Promise<Fields> => {
    const entries: [string, unknown][] = [];
    for (const [key, value] of Object.entries(fields)) {
      const [only, ...more] = await follow(value, prefix + key);
      if (more.length > 0) throw refusal(prefix + key, 'Several files match, and it takes one.');
      entries.push([key, only]);
    }
    return Object.fromEntries(entries);
  };
  return followFields(manifest.fields, '');
}

/** The last part of the path may be `*`, or `*` and an extension. */
async function matching(path: string, isSkill: boolean): Promise<string[]> {
  const [folder, last] = [dirname(path), basename(path)];
  const isPattern = last === `*${extname(last)}` && (await isFolder(folder));
  const names = isPattern
    ? (await readdir(folder))
        .filter((name) => !/^(\.|readme\.)/i.test(name) && name.endsWith(last.slice(1)))
        .sort()
    : [last];
  const fileAt = async (each: string): Promise<string | undefined> => {
    if (isSkill) return skillFileIn(SKILL_MD.test(last) ? folder : each);
    return DECLARING_FILE.test(each) && existsSync(each) ? each : undefined;
  };
  const found = await Promise.all(names.map((name) => fileAt(join(folder, name))));
  return found.filter((each) => each !== undefined);
}
