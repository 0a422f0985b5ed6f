import { randomUUID } from 'node:crypto';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stderrLogger } from '../../base/logger.js';
import { type Config, configFrom } from '../../config/config.js';
import { readSettings, type Settings } from '../../config/settings.js';
import { removeFolder } from '../../hands/sandbox/bubblewrap/folders.js';
import { provision } from '../../server/library/provision.js';
import { startServer } from '../../server/server.js';
import { messageOf } from '../../wire/errors.js';
import { duration } from '../client/format.js';
import { onExit } from '../exit.js';
import { type Check, CheckFailure, check } from './check.js';

const FIXES = {
  bubblewrap: 'See what bubblewrap needs in docs/reference/server/running.md, or set CUTTLE_SANDBOX=docker.',
  docker: 'Check the engine and the image: see docs/reference/server/docker.md.',
  kubernetes:
    'Check the namespace, the service account and the image: see docs/reference/server/kubernetes.md.',
};

/** A container whose image has no git does not start, so this is for bubblewrap. */
const INSTALL_GIT = 'Install git under /usr, such as with: sudo apt-get install git';

/** Runs a command as an agent would, under a server of its own, which shares nothing with any other. */
export async function checkSandbox({ sandbox, cacheDir }: Settings, { sandboxes }: Config): Promise<Check[]> {
  const shortfalls: Check[] = [];
  const made = await check('sandbox', FIXES[sandbox], async () => {
    const dataDir = await mkdtemp(join(tmpdir(), 'cuttle-doctor-'));
    onExit(() => removeFolder(dataDir));
    // Servers of one installation remove the pods that they do not know.
    const kubernetes = { ...sandboxes.kubernetes, installation: `doctor-${randomUUID().slice(0, 8)}` };
    const { api, shortfall, close } = await startServer(
      readSettings({ dataDir, cacheDir, sandbox, port: '0' }, {}),
      stderrLogger('silent'),
      { config: { ...configFrom({}), sandboxes: { ...sandboxes, kubernetes } } },
    ).catch((error: unknown) => Promise.reject(advised(messageOf(error))));
    onExit(close);
    const [detail, ...fix] = shortfall?.split('\n') ?? [];
    if (detail) shortfalls.push({ name: 'system', status: 'skipped', detail, fix: fix.join('\n') });
    if (!api) throw new Error('The server has no API.');

    const hand = await provision(api, {}, new AbortController().signal);
    onExit(() => hand.release());
    const [word, started] = [randomUUID(), performance.now()];
    const { text, isError } = await hand.execute('bash', { command: `echo ${word} > doctor && cat doctor` });
    if (isError || text.trim() !== word) throw advised(text);
    const took = duration(performance.now() - started);
    if ((await hand.execute('bash', { command: 'git --version' })).isError)
      throw new CheckFailure('Sandboxes have no git, so no repository can be cloned.', INSTALL_GIT);
    return `${sandbox} made a sandbox and ran a command in ${took}`;
  });
  return [made, ...shortfalls];
}

/** A provider says what went wrong on one line, and what to do about it on the next. */
function advised(message: string): Error {
  const [problem = '', ...advice] = message.trim().split('\n');
  return advice.length > 0 ? new CheckFailure(problem, advice.join('\n')) : new Error(problem);
}
