import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { stringify } from 'smol-toml';
import { onTestFinished } from 'vitest';
import { SCHEMATHESIS } from '../../scripts/schemathesis.mjs';
import { closed } from '../support/openapi.js';

const CHECKS =
  'not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance';
/** The kind of object that a field of a body names. */
const ID_FIELDS = {
  agent: 'agents',
  environment_id: 'cloud',
  file_id: 'files',
  memory_store_id: 'memory_stores',
  skill_id: 'skills',
  workspace_id: 'workspaces',
};

/** Makes up to `examples` requests of each target. Gives the exit code, and the report. */
export async function runSchemathesis(url: string, document, targets, { examples, seed }) {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-fuzz-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const config = {
    'max-stream-events': 1,
    operations: targets.map(({ name, key }) => ({ 'include-name': name, headers: { 'x-api-key': key } })),
  };
  writeFileSync(join(folder, 'schemathesis.toml'), stringify(config));
  writeFileSync(
    join(folder, 'openapi.json'),
    JSON.stringify(closed(withRealIds(document, targets)), withoutUnicodeClasses),
  );
  const options = {
    url,
    seed,
    checks: CHECKS,
    phases: 'fuzzing',
    'max-examples': examples,
    'suppress-health-check': 'all',
    'generation-with-security-parameters': false,
    'generation-database': 'none',
    warnings: 'off',
  };
  const flags = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
  const fuzzer = spawn(SCHEMATHESIS, ['run', 'openapi.json', '--no-shrink', '--no-color', ...flags], {
    cwd: folder,
    env: { HOME: folder, PYTHONHASHSEED: '0', PYTHONUTF8: '1' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void fuzzer.kill());
  const [report, [code]] = await Promise.all([text(fuzzer.stdout), once(fuzzer, 'close')]);
  return { code, report };
}

/** Schemathesis cannot make text for a pattern such as `\P{Cc}*`, so there it sends any text. */
function withoutUnicodeClasses(key, value) {
  return key === 'pattern' && /\\p{/i.test(String(value)) ? undefined : value;
}

/** Narrows each id in a request to a real one. The requests that break the schema on purpose still have others. */
function withRealIds(document, targets) {
  const copy = structuredClone(document);
  const only = (id) => ({ type: 'string', enum: [id] });
  for (const { path, method, params, ids } of targets) {
    const operation = copy.paths[path][method.toLowerCase()];
    for (const parameter of operation.parameters)
      if (parameter.in === 'path') parameter.schema = only(params[parameter.name]);
    operation.requestBody &&= JSON.parse(JSON.stringify(operation.requestBody), (field, schema) =>
      Object.hasOwn(ID_FIELDS, field) ? withId(schema, only(ids[ID_FIELDS[field]])) : schema,
    );
  }
  return copy;
}

function withId(schema, id) {
  if (schema.anyOf) return { anyOf: schema.anyOf.map((each) => withId(each, id)) };
  if (schema.properties?.id) return { ...schema, properties: { ...schema.properties, id } };
  return schema.type === 'string' ? id : schema;
}
