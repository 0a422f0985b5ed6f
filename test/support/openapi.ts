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

/** Gives a test of whether JSON, or the data of an event, fits an operation's response, and has no field that is not described. */
export function responseChecker(document) {
  const ajv = new Ajv2020({ strict: false, inlineRefs: false, code: { optimize: false } });
  ajv.addSchema(closed(document), 'api');
  return ({ method, path }, status: number, value: unknown, isEvent = false) => {
    const response =
      status < 400 || document.paths[path][method.toLowerCase()].responses[status]
        ? ['paths', path, method.toLowerCase(), 'responses', `${status}`]
        : ['components', 'responses', 'Error'];
    const schema = isEvent
      ? ['text/event-stream', 'schema', 'properties', 'data', 'contentSchema']
      : ['application/json', 'schema'];
    const steps = [...response, 'content', ...schema].map((step) => step.replaceAll('/', '~1'));
    return ajv.getSchema(`api#/${steps.map(encodeURIComponent).join('/')}`)?.(value) ?? false;
  };
}
