import { Ajv2020 } from 'ajv/dist/2020.js';

export function operationsOf({ paths }) {
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({
      ...operation,
      path,
      method: method.toUpperCase(),
      name: `${method.toUpperCase()} ${path}`,
    })),
  );
}

/** A copy in which a response may have no field that is not described. The real one lets responses gain fields. */
export function closed(document) {
  return JSON.parse(JSON.stringify(document), (key, value) =>
    key === 'responses' || key === 'schemas' ? JSON.parse(JSON.stringify(value), close) : value,
  );
}

function close(_, value) {
  return value?.type === 'object' && value.properties ? { additionalProperties: false, ...value } : value;
}

/** Those of the values that do not fit a schema of the document. */
export function misfitsOf({ components }, schema, values) {
  const ajv = new Ajv2020({ strict: false, inlineRefs: false, code: { optimize: false } });
  const fits = ajv.compile({ ...schema, components });
  return values.filter((value) => !fits(value));
}
