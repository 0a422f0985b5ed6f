// The release that the tests upgrade from, built from git in the cache folder that every checkout shares.
// It may import nothing from npm.

import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { CACHE } from './conda.mjs';

const CHECKOUT = resolve(import.meta.dirname, '..');

export const RELEASE_COMMIT = '00aa8c9100fb13306a2e266a075a582d159d5b07';

/** Takes the folder, the checkout and the commit. SQLite's addon is copied from the checkout, if the versions are equal. */
const BUILD = `
  [ -f "$1/built" ] && exit
  echo "Building commit $3 in $1, for the tests of an upgrade."
  rm -rf "$1"; mkdir "$1"; cd "$1"
  git -C "$2" archive "$3" | tar --extract
  npm ci --include=dev --ignore-scripts --no-audit --no-fund
  sqlite=node_modules/better-sqlite3 addon=build/Release/better_sqlite3.node
  if cmp --silent "$2/$sqlite/package.json" $sqlite/package.json && [ -f "$2/$sqlite/$addon" ]
  then install -D "$2/$sqlite/$addon" $sqlite/$addon
  else npm rebuild better-sqlite3
  fi
  node scripts/build.mjs
  touch built`;

/** A shallow clone lacks it, as does a copy without its history. */
export function hasReleaseCommit() {
  return spawnSync('git', ['cat-file', '-e', `${RELEASE_COMMIT}^{commit}`], { cwd: CHECKOUT }).status === 0;
}

/** Gives its folder. It is built once for each version of Node, from its own lockfile. */
export function buildRelease() {
  mkdirSync(CACHE, { recursive: true });
  const folder = join(CACHE, `release-${RELEASE_COMMIT.slice(0, 7)}-node-${process.versions.modules}`);
  const build = ['bash', '-eo', 'pipefail', '-c', BUILD, 'bash', folder, CHECKOUT, RELEASE_COMMIT];
  execFileSync('flock', [`${folder}.lock`, ...build], { stdio: ['ignore', 2, 2] });
  return folder;
}
