// The programs from npm that tests run and that want a newer Node, in the tests' cache folder. It may import nothing from npm.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE, installNode22, NODE_22 } from './conda.mjs';

const PI = { spec: '@earendil-works/pi-coding-agent@1.11.0', folder: join(CACHE, 'pi-1.11.0') };
const ACPX = { spec: 'acpx@0.19.1', folder: join(CACHE, 'acpx-0.19.1') };

/** npm writes that file last. */
const isInstalled = ({ folder }) => existsSync(join(folder, 'package-lock.json'));

/** The settings of a server that can run pi. */
export const PI_ENV = { CUTTLE_PI_DIR: PI.folder, CUTTLE_PI_NODE: NODE_22 };

export const hasPi = () => isInstalled(PI) && existsSync(NODE_22);

export const ACPX_BIN = join(ACPX.folder, 'node_modules/.bin');

export function installNpmPrograms(system) {
  installNode22(system);
  for (const { spec, folder } of [PI, ACPX].filter((program) => !isInstalled(program))) {
    const options = ['--prefix', folder, '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
    if (system.run('npm', 'install', ...options, spec)) continue;
    const message = `Could not install ${spec} from npm.`;
    if (process.env.CI) system.fail(message);
    console.error(`${message} The tests that need it will be skipped.`);
  }
}
