import { expect } from 'vitest';
import { reachingAllMirrors } from '../packages/mirrors.js';
import { ownDeployment } from '../support/deployment.js';

/** A session on the default system, which can reach the package registries and nothing else. */
export async function machine(ordinaryUser: boolean) {
  const cuttle = await ownDeployment({ ordinaryUser, env: await reachingAllMirrors() });
  const networking = { type: 'limited', allow_package_managers: true };
  const { bash, call } = await cuttle.workbench({}, { networking });
  return {
    cuttle,
    call,
    /** Expects a script to succeed and print `output`. If it fails, its stderr is shown, and the test goes on. */
    async prints(script: string, output: string) {
      const command = `(set -eo pipefail\n${script}\n) 2> /tmp/stderr || { echo failed; tail -30 /tmp/stderr; }`;
      const { text } = await bash(command, { timeout_ms: 600_000 });
      expect.soft(text, script).toBe(output);
    },
    /** Expects `read` to give the model this file as a PNG of that size. */
    async showsImage(file_path: string, width: number, height: number) {
      const [block] = (await call('read', { file_path })).content;
      expect(block).toMatchObject({ type: 'image', source: { media_type: 'image/png' } });
      const png = Buffer.from(block.source.data, 'base64');
      expect([png.readUInt32BE(16), png.readUInt32BE(20)]).toEqual([width, height]);
    },
  };
}
