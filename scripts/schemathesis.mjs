// The fuzzer of the API, from PyPI, in the tests' cache folder. It may import nothing from npm.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE } from './conda.mjs';

/** Hypothesis makes the requests, so a seed gives the same ones only with the same version of it. */
const PACKAGES = ['schemathesis==4.32.5', 'hypothesis==6.179.0'];
const FOLDER = join(CACHE, PACKAGES.join('-').replaceAll('==', '-'));

export const SCHEMATHESIS = join(FOLDER, 'bin/schemathesis');

export function installSchemathesis({ run, fail }) {
  if (existsSync(SCHEMATHESIS)) return;
  const isInstalled =
    run('python3', '-m', 'venv', FOLDER) && run(join(FOLDER, 'bin/pip'), 'install', '--quiet', ...PACKAGES);
  if (isInstalled) return;
  const message = 'Could not install schemathesis from PyPI, which takes Python with venv.';
  if (process.env.CI) fail(message);
  console.error(`${message} The test that needs it will be skipped.`);
}
