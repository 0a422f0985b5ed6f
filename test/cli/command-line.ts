import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect } from 'vitest';
import { cli } from '../support/cli.js';
import { useDeployment } from '../support/deployment.js';

/** A server and a home folder for one file of tests, and ways to run commands that end by themselves. */
export function useCommandLine(deployment = {}) {
  const cuttle = useDeployment(deployment);
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-manage-'));
  afterAll(() => rmSync(folder, { recursive: true }));

  function start(env, ...args) {
    const running = cli({ PATH: process.env.PATH, HOME: folder, ...env }, ...args);
    const ended = running.then(
      (result) => ({ ...result, code: 0 }),
      (error) => ({ stdout: error.stdout, stderr: error.stderr, code: error.code }),
    );
    return Object.assign(ended, { child: running.child });
  }
  const run = (...args) => start({ CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key }, ...args);

  async function json(...args) {
    const { stdout, stderr, code } = await run(...args, '--json');
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout);
  }

  function file(name, content) {
    writeFileSync(
      join(folder, name),
      typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
    return join(folder, name);
  }

  return { cuttle, folder, start, run, json, file };
}
