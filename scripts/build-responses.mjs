// Saves the responses that /openapi.json describes, unless they are already built from the same files. That takes the
// compiler several seconds, so build.mjs runs this only if there are none. `npm start`, `npm test` and `npm run build` always do.

import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';

const STAMP = 'dist/openapi/.built-from';
const TOOLS = ['package-lock.json', 'scripts/describe-responses.mjs', 'scripts/type-schemas.mjs'];

function digestOf(sources) {
  const hash = createHash('sha256');
  for (const path of [...sources, ...TOOLS].filter(existsSync)) hash.update(path).update(readFileSync(path));
  return hash.digest('hex');
}

const last = existsSync(STAMP) && JSON.parse(readFileSync(STAMP, 'utf8'));
if (!last || last.digest !== digestOf(last.sources)) {
  const { responses, sources } = (await import('./describe-responses.mjs')).describeResponses();
  mkdirSync('dist/openapi', { recursive: true });
  writeFileSync('dist/openapi/responses.json', JSON.stringify(responses));
  writeFileSync(STAMP, JSON.stringify({ sources, digest: digestOf(sources) }));
}
