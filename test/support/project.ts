// A real project of over 2,000 files: RxJS as it is published, from node_modules, with a test and a bug put in.

import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './server.js';

const TEST = `const assert = require('node:assert');
const { count, lastValueFrom, of } = require('.');
require('node:test')('count', async () => assert.equal(await lastValueFrom(of(7, 8, 9).pipe(count())), 3));
`;

/** What an agent does to it, from its root. The install needs a server with `reachingMirrors()`. */
export const PROJECT = {
  install: 'npm install --no-audit --no-fund --no-package-lock',
  test: 'node count.test.js',
  /** The input of the `edit` that makes the test pass. */
  fix: {
    file_path: 'dist/cjs/internal/operators/count.js',
    old_string: 'total + 2',
    new_string: 'total + 1',
  },
};

/** Commits it to `main` in this folder, which is made a repository if it is none. */
export function commitProject(folder: string) {
  const rewrite = (path: string, change: (text: string) => string) =>
    writeFileSync(join(folder, path), change(readFileSync(join(folder, path), 'utf8')));
  cpSync(join(ROOT, 'node_modules/rxjs'), folder, { recursive: true });
  rewrite('package.json', (text) =>
    JSON.stringify({ ...JSON.parse(text), devDependencies: {}, scripts: {} }),
  );
  rewrite(PROJECT.fix.file_path, (text) => text.replace(PROJECT.fix.new_string, PROJECT.fix.old_string));
  writeFileSync(join(folder, 'count.test.js'), TEST);
  writeFileSync(join(folder, '.gitignore'), 'node_modules\n');

  const identity = '-c user.name=Tester -c user.email=tester@example.com';
  execFileSync('sh', ['-c', `git init -qb main && git add . && git ${identity} commit -qm Project`], {
    cwd: folder,
    env: { PATH: process.env.PATH },
    stdio: 'pipe',
  });
}
