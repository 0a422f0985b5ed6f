// Makes dependencies of the optional harnesses that are named, so that `npm prune --omit=dev` keeps them at their locked
// versions. It is for building the server's image, and rewrites package.json.

import { readFileSync, writeFileSync } from 'node:fs';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const optional = Object.keys(manifest.peerDependencies);
for (const name of new Set(process.argv.slice(2))) {
  if (!optional.includes(name)) {
    console.error(`HARNESS_PACKAGES: ${name} is no harness's package. Choose from: ${optional.join(' ')}`);
    process.exit(1);
  }
  manifest.dependencies[name] = manifest.peerDependencies[name];
  for (const list of ['devDependencies', 'peerDependencies', 'peerDependenciesMeta'])
    delete manifest[list][name];
}
writeFileSync('package.json', `${JSON.stringify(manifest, null, 2)}\n`);
