// Builds the `standard` system once, beside npm's install. It may import nothing from npm.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

const CACHE = resolve(
  process.env.CUTTLE_CACHE_DIR || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'cuttle'),
);
const BUILT = join(CACHE, 'systems/standard/system.json');
const FAILED = join(CACHE, 'standard.failed');
const LOG = join(CACHE, 'standard.log');
const ADVICE =
  "Cuttle works without it, but sandboxes have only this machine's programs. To try again, run: node dist/cli.js rootfs";

/** The slow part needs nothing of Cuttle. The rest waits for a line, which says that dist/ is there. */
const BUILD = `
  [ -e "$built" ] && exit
  exec > "$log" 2>&1
  trap 'rm -f "$tarball"' EXIT; trap exit HUP INT TERM
  "$node" deploy/sandbox/bootstrap.mjs "$tarball" && read -r _ &&
    "$node" dist/cli.js rootfs --cache-dir "$cache" --bootstrapped "$tarball"`;

/** A build that has failed is not tried at every start, unless `insist` is set. */
export function wantsStandard(insist) {
  if (existsSync(BUILT)) return false;
  if (insist || !existsSync(FAILED)) return true;
  console.error(`The standard system could not be built earlier. ${ADVICE}`);
  return false;
}

/** Returns what to call once Cuttle is built. That resolves to whether the system is. */
export function startStandard() {
  console.error(
    `Building the standard system, which sandboxes run on. This is done once. Its progress is in ${LOG}`,
  );
  mkdirSync(CACHE, { recursive: true, mode: 0o700 });
  const names = {
    cache: CACHE,
    built: BUILT,
    log: LOG,
    tarball: join(CACHE, 'standard.tar'),
    node: process.execPath,
  };
  const child = spawn('flock', [join(CACHE, 'standard.lock'), 'sh', '-c', BUILD], {
    stdio: ['pipe', 2, 2],
    env: { ...process.env, ...names },
  });
  const ended = once(child, 'close').catch((error) => console.error(error.message));
  return async () => {
    console.error('Waiting for the standard system, which can take a few minutes.');
    child.stdin.on('error', () => {}).end('\n');
    await ended;
    if (existsSync(BUILT)) return true;
    writeFileSync(FAILED, '');
    console.error(`The standard system was not built.\n${endOfLog()}\n${ADVICE}`);
    return false;
  };
}

function endOfLog() {
  const lines = existsSync(LOG) ? readFileSync(LOG, 'utf8').trim().split('\n') : [];
  return lines
    .slice(-20)
    .map((line) => `  ${line}`)
    .join('\n');
}
