// Fails if the published types reach a package that users do not get.

import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';

const { dependencies, exports } = JSON.parse(readFileSync('package.json', 'utf8'));
/** A dependency whose types are a devDependency is of no use either. */
const isInstalled = (name) => name in dependencies && !existsSync(`node_modules/@types/${name}`);

/** Each file, and the way to it. */
const reached = new Map(Object.values(exports).flatMap(({ types }) => (types ? [[join(types), types]] : [])));
for (const [file, way] of reached) {
  for (const { fileName } of ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles) {
    if (fileName.startsWith('.')) {
      const next = join(dirname(file), fileName.replace(/\.js$/, '.d.ts'));
      if (!reached.has(next)) reached.set(next, `${way} > ${next}`);
    } else if (!fileName.startsWith('node:') && !isInstalled(/^(@[^/]+\/)?[^/]+/.exec(fileName)[0])) {
      console.error(`Users do not get the types of ${fileName}: ${way}`);
      process.exitCode = 1;
    }
  }
}
