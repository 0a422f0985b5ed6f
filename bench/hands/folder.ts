// `cuttle run --dir` on 10,000 files, from its start to the result of the agent's first command, against `git clone`.

import { execFile, execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { API_KEY, ROOT } from '../../test/support/server.js';
import { startRig } from '../rig.js';
import { againstFloor, type Figure, median, timed } from '../support/measure.js';

const FILES = 10_000;
const ROUNDS = 3;

export async function folder(): Promise<Figure[]> {
  const rig = await startRig();
  const home = mkdtempSync(join(tmpdir(), 'cuttle-bench-'));
  const env = { PATH: process.env.PATH, HOME: home, CUTTLE_URL: rig.server.url, CUTTLE_API_KEY: API_KEY };

  async function untilFirstResult(expected: number, ...flags: string[]): Promise<number> {
    const start = performance.now();
    const task = '$ find . -name .git -prune -o -name "*.txt" -print | wc -l';
    const args = [join(ROOT, 'dist/cli.js'), 'run', task, '--agent', rig.agent.id, '--json', ...flags];
    const command = spawn(process.execPath, args, { env, cwd: home, stdio: ['ignore', 'pipe', 'ignore'] });
    const closed = once(command, 'close');
    let millis: number;
    for await (const line of createInterface(command.stdout)) {
      const { type, content } = JSON.parse(line);
      if (type === 'agent.tool_result' && content[0].text.split('\n').includes(String(expected)))
        millis = performance.now() - start;
    }
    if ((await closed)[0] !== 0 || !millis) throw new Error('The command did not find its files.');
    return millis;
  }

  const [clones, empty, fresh, repeated] = [[], [], [], []];
  try {
    await untilFirstResult(0);
    for (let round = 0; round < ROUNDS; round++) {
      // Each round has other content, so that the server has none of it.
      const project = commitFiles(join(home, `project-${round}`), env);
      clones.push(
        await timed(() => promisify(execFile)('git', ['clone', '-q', project, `${project}-clone`], { env })),
      );
      empty.push(await untilFirstResult(0));
      fresh.push(await untilFirstResult(FILES, '--dir', project));
      repeated.push(await untilFirstResult(FILES, '--dir', project));
    }
  } finally {
    await rig.stop();
    rmSync(home, { recursive: true });
  }
  return [
    ['`--dir` on 10,000 new files, against `git clone` of the folder', againstFloor(median(fresh), clones)],
    ['The same folder again', againstFloor(median(repeated), clones)],
    ['`cuttle run` with no folder', againstFloor(median(empty), clones)],
  ];
}

/** Of 2 kB each, and packed, as a clone has them. */
export function commitFiles(root: string, env: NodeJS.ProcessEnv, count = FILES): string {
  for (let index = 0; index < count; index++) {
    const inner = join(root, `folder-${Math.floor(index / 50)}`);
    mkdirSync(inner, { recursive: true });
    writeFileSync(join(inner, `${index}.txt`), `${randomBytes(32).toString('hex')}\n`.repeat(32));
  }
  const commit = 'git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0 commit -qm First';
  execFileSync('sh', ['-c', `git init -qb main && git -c core.bigFileThreshold=1 add . && ${commit}`], {
    cwd: root,
    env,
  });
  return root;
}
