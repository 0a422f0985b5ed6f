import * as z from 'zod';
import { invalid, notSupported, quote } from './errors.js';
import { ifVisible } from './names.js';

const MAX_REPORTED = 5;

/** Reads a client's input, or refuses it with the name of each field at fault. */
export function parse<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  // A refinement may name its `error_code`.
  const [code] = result.error.issues.flatMap(
    (issue) => (issue.code === 'custom' && issue.params?.code) || [],
  );
  throw invalid(describeIssues(result.error), code);
}

export function describeIssues(error: z.ZodError): string {
  return error.issues
    .slice(0, MAX_REPORTED)
    .flatMap((issue) => describe(issue, []))
    .slice(0, MAX_REPORTED)
    .join('; ');
}

/** All of them, for a file that a person will mend in one go. */
export function describeEach(error: z.ZodError, parent: PropertyKey[]): string[] {
  return error.issues.flatMap((issue) => describe(issue, parent));
}

function describe(issue: z.core.$ZodIssue, parent: PropertyKey[]): string[] {
  const path = [...parent, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.slice(0, MAX_REPORTED).map((key) => `${fieldName([...path, key])}: Unknown field`);
  }
  if (issue.code === 'invalid_union') {
    // Of "a string or an object", the client meant the one whose kind it sent.
    const meant = issue.errors.find((issues) => !issues.some(isWrongKind));
    if (meant) return meant.slice(0, MAX_REPORTED).flatMap((inner) => describe(inner, path));
  }
  return [
    `${fieldName(path)}: ${issue.message.replace(/^Invalid input: .*received undefined$/, 'Required')}`,
  ];
}

function isWrongKind(issue: z.core.$ZodIssue): boolean {
  return issue.code === 'invalid_type' && issue.path.length === 0;
}

function fieldName(path: PropertyKey[]): string {
  const parts = path.map(String).map((part) => (/^[\w[\]-]{1,64}$/.test(part) ? part : quote(part)));
  return parts.join('.') || 'body';
}

/** Text whose limits count characters as people do, so an emoji is one. */
export function text(min: number, max: number): z.ZodString {
  return z
    .string()
    .min(min, 'Must not be empty')
    .refine((value) => fits(value, max), {
      // The first use of a locale takes tens of milliseconds, so it is not made at the start.
      error: () => `Must be at most ${max.toLocaleString('en')} characters`,
    });
}

/** What people know a resource by. */
export function resourceName(max: number): z.ZodString {
  return text(1, max).refine(
    (name) => name === '' || ifVisible(name) !== undefined,
    'Must have more than spaces',
  );
}

export function fits(value: string, characters: number): boolean {
  return value.length <= characters || (value.length <= characters * 2 && [...value].length <= characters);
}

/** For a schema that takes anything and then looks closer: what it really takes, as /openapi.json shows it. */
export const TAKES = new WeakMap<z.core.$ZodType, () => z.ZodType>();

function taking<Schema extends z.ZodType>(schema: Schema, meant: () => z.ZodType): Schema {
  TAKES.set(schema, meant);
  return schema;
}

/** A list whose length is checked first, and whose items only as far as the first bad one. So a huge one is refused at once. */
export function list<Item extends z.ZodType>(
  item: Item,
  min: number,
  max: number,
): z.ZodType<z.output<Item>[]> {
  return taking(z.array(z.unknown()).min(min).max(max), () => z.array(item).min(min).max(max)).transform(
    (values, context) => {
      const items: z.output<Item>[] = [];
      for (const [index, value] of values.entries()) {
        const { success, data, error } = item.safeParse(value);
        if (!success) {
          for (const issue of error.issues.slice(0, MAX_REPORTED))
            context.addIssue({ ...issue, path: [index, ...issue.path] });
          break; // Zod runs later transforms despite an unknown field, so they must still get a list.
        }
        items.push(data);
      }
      return items;
    },
  );
}

/** A field whose usual form is a string that stands for an object. */
export function shorthand<Schema extends z.ZodType>(
  expand: (text: string) => unknown,
  schema: Schema,
): z.ZodType<z.output<Schema>> {
  const given = z
    .unknown()
    .refine((value) => value !== undefined, { error: 'Required', abort: true })
    .refine(
      (value) => typeof value === 'string' || typeof value === 'object',
      'Must be a string or an object',
    );
  return taking(given, () => z.union([z.string(), schema]))
    .transform((value): unknown => (typeof value === 'string' ? expand(value) : value))
    .pipe(schema);
}

/** A member of a union that is always refused, in better words than "unknown type". */
export function unsupportedType(type: string, feature: string) {
  return z.looseObject({ type: z.literal(type) }).pipe(z.custom<never>(() => false, notSupported(feature)));
}

export function jsonOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
