// Wherever the API takes the id of another resource, a file may give its name.

import type Anthropic from '@anthropic-ai/sdk';
import { isMapping } from '../../config/yaml-file.js';
import { messageOf } from '../../wire/errors.js';
import { findNamed, listOf, type Named, noneNamed } from '../client/lists.js';
import { Failure } from '../exit.js';
import type { Fields, Manifest } from './manifest.js';

type Kind = Manifest['type'];

export interface StoredResource extends Named, Fields {
  updated_at?: string;
  version?: number;
}

/** Stands for the id of something that is still to be made. */
export const UNMADE = 'not_made_yet';

const REFERENCES: Partial<Record<Kind, [pattern: RegExp, kind: Kind][]>> = {
  agent: [
    [/^skills\.\d+\.skill_id$/, 'skill'],
    [/^multiagent\.(agents|(subagents|workflows)\.predefined_agents)\.\d+(\.id)?$/, 'agent'],
  ],
  deployment: [
    [/^agent(\.id)?$/, 'agent'],
    [/^environment(_id)?$/, 'environment'],
    [/^vault(s|_ids)\.\d+$/, 'vault'],
    [/^resources\.\d+\.memory_store_id$/, 'memory_store'],
  ],
};

/** The kind of resource that a dotted field refers to, if any. */
export function referenceAt(type: Kind, field: string): Kind | undefined {
  return REFERENCES[type]?.find(([pattern]) => pattern.test(field))?.[1];
}

/** Without the items of its lists that are still to be made, so that the server can check the rest. */
export function withoutUnmade(body: Fields): Fields {
  const isMade = (item: unknown): boolean => !JSON.stringify(item).includes(`"${UNMADE}"`);
  return Object.fromEntries(
    Object.entries(body).map(([field, value]) => [
      field,
      Array.isArray(value) ? value.filter(isMade) : value,
    ]),
  );
}

/** A deployment's fields that read better with a name, and what the API calls them. */
export const ALIASES = [
  ['environment', 'environment_id'],
  ['vaults', 'vault_ids'],
] as const;

/** A refusal that reads "field: Why", as the server's do. */
export class FieldError extends Error {}

export interface ResolvedBody {
  body: Fields;
  /** The API's fields that will differ once what they refer to has been applied, with the names in each. */
  pending: Map<string, string[]>;
  /** The requests that create those that it refers to, for each that is about to change. */
  assume: Partial<Record<Kind, Fields>>;
}

interface Declared {
  id: string;
  name: string;
  /** Set while it has a change to come. */
  next?: Fields;
}

/** What the server has, and what it will have once the manifests so far are applied. */
export class ResourceIndex {
  private readonly lists = new Map<Kind, Promise<StoredResource[]>>();
  private readonly declared = new Map<string, Declared>();

  constructor(private readonly client: Anthropic) {}

  /** What a manifest describes, if it exists. Archived things do not count. */
  async existing({ type, name, id }: Manifest): Promise<StoredResource | undefined> {
    const found = await this.find(type, id ?? name, id === undefined ? 'name' : 'id');
    if (id !== undefined && found?.id !== id)
      throw new FieldError(`id: No ${type} that is in use has this id.`);
    return found;
  }

  declare({ type, name }: Manifest, id: string, next?: Fields): void {
    for (const key of [name, id]) this.declared.set(`${type} ${key}`, { id, name, next });
  }

  async resolve(manifest: Manifest): Promise<ResolvedBody> {
    const pending: ResolvedBody['pending'] = new Map();
    const assume: ResolvedBody['assume'] = {};
    const idAt = async (path: string[], wanted: string, holder: Fields): Promise<unknown> => {
      const field = path.join('.');
      const kind = referenceAt(manifest.type, field);
      if (!kind || holder.type === 'anthropic') return wanted;
      if (kind === manifest.type && wanted === manifest.name && path.at(-1) !== 'id') return { type: 'self' };
      const declared = this.declared.get(`${kind} ${wanted}`);
      const next = holder.version == null ? declared?.next : undefined;
      if (next && (kind === 'agent' || kind === 'environment'))
        assume[kind] = { ...withoutUnmade(next), multiagent: undefined };
      // Only an agent is referred to by version, so only its updates reach those that name it.
      if (declared && (declared.id === UNMADE || (next && kind === 'agent'))) {
        const top = ALIASES.find(([alias]) => alias === path[0])?.[1] ?? path[0] ?? '';
        pending.set(top, [...(pending.get(top) ?? []), declared.name]);
      }
      const found = declared ?? (await this.find(kind, wanted, field));
      if (!found) throw new FieldError(`${field}: ${noneNamed(kind.replace('_', ' '), wanted).message}`);
      return found.id;
    };
    const walk = async (value: unknown, path: string[], holder: Fields = {}): Promise<unknown> => {
      if (typeof value === 'string') return idAt(path, value, holder);
      if (Array.isArray(value))
        return Promise.all(value.map((item, index) => walk(item, [...path, `${index}`])));
      return isMapping(value) ? walkFields(value, path) : value;
    };
    const walkFields = async (fields: Fields, path: string[]): Promise<Fields> => {
      const entries: [string, unknown][] = [];
      for (const [key, value] of Object.entries(fields))
        entries.push([key, await walk(value, [...path, key], fields)]);
      return Object.fromEntries(entries);
    };
    const body = await walkFields(manifest.fields, []);
    return { body: manifest.type === 'deployment' ? withoutAliases(body) : body, pending, assume };
  }

  private async find(kind: Kind, wanted: string, field: string): Promise<StoredResource | undefined> {
    const list =
      this.lists.get(kind) ??
      listOf<StoredResource>(this.client, `/v1/${kind}s`, kind === 'skill' ? { source: 'custom' } : {});
    this.lists.set(kind, list);
    try {
      return findNamed(await list, kind.replace('_', ' '), wanted);
    } catch (error) {
      throw error instanceof Failure ? new FieldError(`${field}: ${messageOf(error)}`) : error;
    }
  }
}

function withoutAliases(body: Fields): Fields {
  for (const [alias, field] of ALIASES) {
    if (!(alias in body)) continue;
    if (field in body) throw new FieldError(`${alias}: Give this or ${field}, not both.`);
    body[field] = body[alias];
    delete body[alias];
  }
  return body;
}
