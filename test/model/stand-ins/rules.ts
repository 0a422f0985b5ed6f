// What several vendors ask of a request alike. A rule is a pure function, which throws the vendor's refusal.

import * as z from 'zod';

class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function demand(condition: unknown, message: string, status = 400) {
  if (!condition) throw new Refusal(status, message);
}

/** An object that may have these fields and no others. Those that are only named may hold anything. */
export function only(shape, others = '') {
  const named = others.split(' ').filter(Boolean);
  return z.strictObject({ ...Object.fromEntries(named.map((key) => [key, z.any().optional()])), ...shape });
}

export const functionName = z.string().regex(/^[\w-]{1,64}$/);
export const imageUrl = z.string().regex(/^(https?:|data:image\/\w+;base64,)/);
export const pdfUrl = z.string().startsWith('data:application/pdf;base64,');

/** Servers that are written in Rust cannot parse half of a surrogate pair. */
export function checkUnicode(value: unknown) {
  if (typeof value === 'string') demand(value.isWellFormed(), 'lone leading surrogate in hex escape');
  else if (typeof value === 'object')
    Object.entries(value ?? {})
      .flat()
      .forEach(checkUnicode);
}

/** The schema, and those of its properties, items and alternatives. */
export function schemasIn(schema): Record<string, unknown>[] {
  if (typeof schema !== 'object' || schema === null) return [];
  const { properties, items = [], anyOf = [], oneOf = [], allOf = [] } = schema;
  const inner = [Object.values(properties ?? {}), items, anyOf, oneOf, allOf].flat();
  return [schema, ...inner.flatMap(schemasIn)];
}

/** What OpenAI asks of a function's parameters, in either of its protocols. */
export function checkOpenAiFunction({ name, parameters, strict }) {
  if (!parameters) return;
  const invalid = (reason) => `Invalid schema for function '${name}': ${reason}`;
  const combined = ['oneOf', 'anyOf', 'allOf', 'enum', 'not'].some((key) => key in parameters);
  demand(
    parameters.type === 'object' && !combined,
    invalid("schema must have type 'object' at the top level."),
  );
  demand(parameters.properties, invalid('object schema missing properties.'));
  for (const { type, items, properties, required, additionalProperties } of schemasIn(parameters)) {
    demand(type !== 'array' || items, invalid('array schema missing items.'));
    if (!strict || type !== 'object') continue;
    demand(additionalProperties === false, invalid("'additionalProperties' is required to be false."));
    const complete = Object.keys(properties ?? {}).every((key) => required?.includes(key));
    demand(complete, invalid("'required' must include every key in properties."));
  }
}
