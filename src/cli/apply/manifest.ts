// What one document declares.

import type { SkillBundle } from '../../catalog/skills/bundle.js';
import { isMapping } from '../../config/yaml-file.js';
import type { Document } from './documents.js';
import { impliedBy, type ResourceType, TYPES } from './layout.js';

export type Fields = Record<string, unknown>;

export interface Manifest extends Pick<Document, 'placeOf'> {
  type: ResourceType;
  name: string;
  /** Set to choose among several of one name, or to rename. */
  id?: string;
  /** Those of the API's request to create it. */
  fields: Fields;
  /** Set for a skill, which has files in place of fields. */
  bundle?: SkillBundle;
}

const NO_SECRETS =
  'Secrets do not belong in a file. Take this out, apply the vault, and run `cuttle credentials set <vault> <variable or URL>`.';
const SECRET_FIELD = /credential|secret|token|password|^auth$/i;

/** Where the text below the front matter goes. */
const PROSE: Partial<Record<ResourceType, [field: string, valueFor: (text: string) => unknown]>> = {
  agent: ['system', String],
  environment: ['description', String],
  memory_store: ['description', String],
  deployment: ['initial_events', (text) => [{ type: 'user.message', content: [{ type: 'text', text }] }]],
};

export function manifestOf({ value, placeOf, prose }: Document, file: string): Manifest {
  const refusal = (field: string, message: string): Error =>
    new Error(`${placeOf(field)}: ${field}: ${message}`);
  if (!isMapping(value)) throw new Error(`${placeOf()}: Expected lines like "type: agent".`);
  const implied = file === '-' ? undefined : impliedBy(file);
  const { type: given = implied?.type, id, ...fields } = value;
  if (/^(vault_)?credential$/.test(`${given}`) || (given == null && 'auth' in fields))
    throw refusal(given ? 'type' : 'auth', NO_SECRETS);
  const type = TYPES.find((each) => each === given);
  if (type === 'skill') throw refusal('type', 'A skill is a folder with a SKILL.md. Apply that folder.');
  if (!type)
    throw refusal(
      'type',
      `${given == null ? 'Required:' : 'Must be'} agent, environment, deployment, memory_store or vault.`,
    );
  const secret = type === 'vault' && Object.keys(fields).find((field) => SECRET_FIELD.test(field));
  if (secret) throw refusal(secret, NO_SECRETS);

  const nameField = type === 'vault' && 'display_name' in fields ? 'display_name' : 'name';
  const { [nameField]: name = implied?.type === type ? implied.name : undefined, ...rest } = fields;
  if (typeof name !== 'string')
    throw refusal(nameField, name == null ? 'Required' : 'Must be text. Put it in quotes.');
  if (id !== undefined && typeof id !== 'string')
    throw refusal('id', `Must be the id of an existing ${type}.`);
  try {
    JSON.stringify(fields);
  } catch {
    throw new Error(`${placeOf()}: An alias is inside the value that it names.`);
  }

  const request: Fields = { [type === 'vault' ? 'display_name' : 'name']: name, ...rest };
  if (prose) {
    const [field, valueFor] = PROSE[type] ?? [];
    if (!field || !valueFor) throw new Error(`${placeOf()}: A ${type} takes no text below its front matter.`);
    if (field in request) throw refusal(field, 'Give this or text below the front matter, not both.');
    request[field] = valueFor(prose);
  }
  return { type, name, id, fields: request, placeOf };
}
