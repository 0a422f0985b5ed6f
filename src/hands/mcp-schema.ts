// A tool's input schema as providers take it: JSON Schema 2020-12, with one plain object at the top.
// The MCP server checks each call itself, so what cannot be carried over is loosened, never tightened.

import * as z from 'zod';

type Schema = Record<string, unknown>;

export interface PortableSchema {
  schema: Schema;
  /** In words, the choices between sets of parameters that the schema cannot hold. */
  choices: string[];
}

const MAX_REFERENCES = 100;

const each = (names: string, type: z.ZodType): [string, z.ZodType][] =>
  names.split(' ').map((name) => [name, type]);

const typeName = z.enum(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']);
const subschema = z.union([z.boolean(), z.custom(isSchema)]);

const ONE_SCHEMA = 'items contains additionalProperties unevaluatedProperties propertyNames not if then else';
const LIST_OF_SCHEMAS = 'prefixItems allOf anyOf oneOf';
const SCHEMAS_BY_NAME = 'properties patternProperties dependentSchemas $defs definitions';

/** What each keyword must hold. */
const KEYWORDS = new Map([
  ...each('type', z.union([typeName, z.array(typeName).min(1)])),
  ...each('required', z.array(z.string())),
  ...each('enum examples', z.array(z.unknown())),
  ...each('$ref title description format pattern', z.string()),
  ...each('minimum maximum exclusiveMinimum exclusiveMaximum multipleOf', z.number()),
  ...each('minLength maxLength minItems maxItems minProperties maxProperties', z.int().nonnegative()),
  ...each('uniqueItems deprecated readOnly writeOnly', z.boolean()),
  ...each('default const', z.unknown()),
  ...each('$schema additionalItems', z.never()),
  ...each(ONE_SCHEMA, subschema),
  ...each(LIST_OF_SCHEMAS, z.array(z.unknown()).min(1)),
  ...each(SCHEMAS_BY_NAME, z.custom(isSchema)),
]);

/** As programming languages name them. */
const TYPE_NAMES = new Map(
  Object.entries({
    str: 'string',
    int: 'integer',
    float: 'number',
    bool: 'boolean',
    list: 'array',
    dict: 'object',
  }),
);

/** Gives nothing if the schema is of something other than an object. */
export function portableSchema(given: unknown): PortableSchema | undefined {
  if (!isSchema(given)) return undefined;
  const root = modernised(given);
  if (![root.type ?? 'object'].flat().includes('object')) return undefined;
  const choices: string[] = [];
  const followed = new Set<unknown>();

  const flattened = (schema: Schema): Schema => {
    const { $ref, allOf, anyOf, oneOf, not, enum: values, ...own } = schema;
    const isNew = typeof $ref === 'string' && !followed.has($ref) && followed.size < MAX_REFERENCES;
    if (isNew) followed.add($ref);
    const parts = schemasIn([isNew && targetOf($ref, root), allOf].flat()).map(flattened);
    for (const branches of [anyOf, oneOf].map((list) => schemasIn(list).map(flattened))) {
      if (branches.length === 0) continue;
      choices.push(choiceBetween(branches));
      parts.push(anyOneOf(branches));
    }
    return parts.length === 0 ? own : allOfThem(own, parts);
  };
  return { schema: { ...flattened(root), type: 'object' }, choices: choices.filter(Boolean) };
}

function modernised(schema: Schema): Schema {
  const kept = Object.entries(respelled(schema)).filter(
    ([keyword, value]) =>
      value !== undefined && (KEYWORDS.get(keyword)?.safeParse(value).success ?? value !== null),
  );
  return Object.fromEntries(kept.map(([keyword, value]) => [keyword, modernisedIn(keyword, value)]));
}

function modernisedIn(keyword: string, value: unknown): unknown {
  const inner = (schema: unknown): unknown =>
    typeof schema === 'boolean' ? schema : modernised(isSchema(schema) ? schema : { type: schema });
  const isAmong = (keywords: string): boolean => keywords.split(' ').includes(keyword);
  if (isAmong(ONE_SCHEMA)) return inner(value);
  if (isAmong(LIST_OF_SCHEMAS) && Array.isArray(value)) return value.map(inner);
  if (isAmong(SCHEMAS_BY_NAME) && isSchema(value))
    return Object.fromEntries(Object.entries(value).map(([name, schema]) => [name, inner(schema)]));
  return value;
}

/** What older drafts and careless generators write in another way. */
function respelled(given: Schema): Schema {
  const schema = { ...given };
  const { type, items, additionalItems } = given;
  if (typeof type === 'string') schema.type = TYPE_NAMES.get(type.toLowerCase()) ?? type.toLowerCase();
  if (Array.isArray(items)) {
    schema.prefixItems = items;
    schema.items = additionalItems || undefined;
    if (additionalItems === false) schema.maxItems ??= items.length;
  }
  if (given.exclusiveMinimum === true) [schema.exclusiveMinimum, schema.minimum] = [given.minimum, undefined];
  if (given.exclusiveMaximum === true) [schema.exclusiveMaximum, schema.maximum] = [given.maximum, undefined];
  const marked = propertiesOf(given).filter(([, inner]) => isSchema(inner) && inner.required === true);
  if (marked.length > 0)
    schema.required = [...new Set([...requiredBy(given), ...marked.map(([name]) => name)])];
  return schema;
}

function targetOf(reference: string, root: Schema): unknown {
  const [start, ...steps] = reference.split('/');
  if (start !== '#') return undefined;
  return steps.reduce<unknown>((at, step) => (isSchema(at) ? at[step] : undefined), root);
}

function allOfThem(own: Schema, parts: Schema[]): Schema {
  const all = [own, ...parts];
  const required = [...new Set(all.flatMap(requiredBy))];
  return { ...own, properties: mergedProperties(all, 'allOf'), ...(required.length > 0 && { required }) };
}

function anyOneOf(branches: Schema[]): Schema {
  const [first = [], ...others] = branches.map((branch) => new Set(requiredBy(branch)));
  const required = [...first].filter((name) => others.every((names) => names.has(name)));
  return { properties: mergedProperties(branches, 'anyOf'), required };
}

function mergedProperties(schemas: Schema[], combinator: 'allOf' | 'anyOf'): Schema {
  const distinct = new Map<string, Map<string, unknown>>();
  for (const [name, form] of schemas.flatMap(propertiesOf))
    distinct.set(name, (distinct.get(name) ?? new Map<string, unknown>()).set(JSON.stringify(form), form));
  return Object.fromEntries(
    [...distinct].map(([name, byText]) => {
      const forms = [...byText.values()];
      return [name, forms.length === 1 ? forms[0] : { [combinator]: forms }];
    }),
  );
}

function choiceBetween(branches: Schema[]): string {
  const described = branches.map((branch) => {
    const required = new Set(requiredBy(branch));
    const properties = new Map(propertiesOf(branch));
    const names = [...new Set([...properties.keys(), ...required])].map((name) => {
      const property = properties.get(name);
      const value = isSchema(property) && 'const' in property ? `=${JSON.stringify(property.const)}` : '';
      return `${name}${required.has(name) ? '' : '?'}${value}`;
    });
    return `(${names.join(', ')})`;
  });
  return branches.length > 1 ? `Give one of these sets of parameters: ${described.join(' or ')}.` : '';
}

function isSchema(value: unknown): value is Schema {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function schemasIn(list: unknown): Schema[] {
  return Array.isArray(list) ? list.filter(isSchema) : [];
}

export function propertiesOf({ properties }: { properties?: unknown }): [name: string, schema: unknown][] {
  return isSchema(properties) ? Object.entries(properties) : [];
}

function requiredBy({ required }: Schema): string[] {
  return Array.isArray(required) ? required.filter((name) => typeof name === 'string') : [];
}
