// The official Python, Go and Java SDKs, at the versions that examples/sdks pins, in a cache folder that every
// checkout shares. Each comes through its own package manager, with that one's settings. It may import nothing from npm.

import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CACHE, CONDA_GO, installGo } from './conda.mjs';

export const EXAMPLES = fileURLToPath(new URL('../examples/sdks', import.meta.url));

/** The file that pins each SDK. */
const PINS = {
  python: join(EXAMPLES, 'python/requirements.txt'),
  go: join(EXAMPLES, 'go/go.mod'),
  java: join(EXAMPLES, 'java/pom.xml'),
};

/** A new pin gets a new folder. */
function folderOf(language) {
  const pin = createHash('sha256').update(readFileSync(PINS[language])).digest('hex');
  return join(CACHE, 'sdks', `${language}-${pin.slice(0, 12)}`);
}

const stampOf = (language) => join(folderOf(language), 'installed');
export const hasSdk = (language) => existsSync(stampOf(language));

/** It has the `anthropic` package. */
export const PYTHON = join(folderOf('python'), 'bin/python');
export const JAVA_JARS = folderOf('java');
export const GO_FOLDERS = {
  GOMODCACHE: join(folderOf('go'), 'modules'),
  GOCACHE: join(folderOf('go'), 'build'),
};

/** The system's Go if it can read the examples' module, which names the oldest version that will do. */
export function goProgram() {
  const env = { ...process.env, GOTOOLCHAIN: 'local' };
  return spawnSync('go', ['list', '-m'], { cwd: join(EXAMPLES, 'go'), env }).status === 0 ? 'go' : CONDA_GO;
}

const INSTALLERS = {
  python: ({ run }) =>
    run('python3', '-m', 'venv', folderOf('python')) &&
    run(PYTHON, '-m', 'pip', 'install', '-r', PINS.python),
  go(system) {
    const go = goProgram();
    if (go === CONDA_GO) installGo(system);
    const download = ['-C', join(EXAMPLES, 'go'), 'mod', 'download', '-modcacherw'];
    return system.run('env', `GOMODCACHE=${GO_FOLDERS.GOMODCACHE}`, go, ...download);
  },
  java({ run }) {
    const folders = [`-Dmaven.repo.local=${join(CACHE, 'maven')}`, `-DoutputDirectory=${JAVA_JARS}`];
    return run('mvn', '-B', '-q', '-f', PINS.java, ...folders, 'dependency:copy-dependencies');
  },
};

export function installSdk(language, system) {
  if (hasSdk(language)) return;
  rmSync(folderOf(language), { recursive: true, force: true });
  if (INSTALLERS[language](system)) return writeFileSync(stampOf(language), '');

  const message = `Could not install the SDK that ${PINS[language]} names.`;
  if (process.env.CI) system.fail(message);
  console.error(`${message} The tests that need it will be skipped.`);
}
