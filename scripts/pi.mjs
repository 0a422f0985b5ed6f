// pi, from npm, and a Node that can run it, in the tests' cache folder. It may import nothing from npm.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE, installNode22, NODE_22 } from './conda.mjs';

const [PACKAGE, VERSION] = ['@earendil-works/pi-coding-agent', '1.11.0'];
const FOLDER = join(CACHE, `pi-${VERSION}`);
/** npm writes this last. */
const INSTALLED = join(FOLDER, 'package-lock.json');

/** The settings of a server that can run pi. */
export const PI_ENV = { CUTTLE_PI_DIR: FOLDER, CUTTLE_PI_NODE: NODE_22 };

export const hasPi = () => existsSync(INSTALLED) && existsSync(NODE_22);

export function installPi(system) {
  installNode22(system);
  const options = ['--prefix', FOLDER, '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  if (existsSync(INSTALLED) || system.run('npm', 'install', ...options, `${PACKAGE}@${VERSION}`)) return;
  const message = `Could not install ${PACKAGE} from npm.`;
  if (process.env.CI) system.fail(message);
  console.error(`${message} The tests that need it will be skipped.`);
}
