import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { PLACEHOLDER, variable } from '../egress/sandbox.js';
import { forkOf, obey, run } from '../forks/forking.js';
import { bash } from '../support/conversation.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { exportOf, imported } from '../transfer/archives.js';
import { site } from '../worker/site.js';
import { registry } from './registry.js';
import { environmentOf, sessionIn } from './sessions.js';

const cuttle = useDeployment();

const AWKWARD = `it's "$HOME" $(echo run) \`echo run\` \\n\nü日本`;

test('setup commands and shells get each value as it was written, and a vault wins a name', async () => {
  const env = { AWKWARD, EMPTY: '', TOKEN: 'plain' };
  const environment = await environmentOf(cuttle, { env, setup: ['printenv AWKWARD > seen'] });
  const vault = await cuttle.vault(variable());
  const { run } = await sessionIn(cuttle, environment, { vault_ids: [vault.id] });
  expect(await run('cat seen; printenv EMPTY AWKWARD')).toEqual({
    text: `${AWKWARD}\n\n${AWKWARD}`,
    errors: [],
  });
  expect((await run('printenv TOKEN')).text).toMatch(PLACEHOLDER);
  await run('EMPTY=changed');
  expect((await run('printenv EMPTY; exit')).text).toMatch(/^changed\n/);
  expect((await run('echo "[$EMPTY]"')).text).toBe('[]');
});

test('an update keeps, replaces or clears them, and with none there is no such field', async () => {
  const { id, config } = await environmentOf(cuttle, { env: {} });
  const updated = async (fields) =>
    (await cuttle.beta.environments.update(id, { config: { type: 'cloud', ...fields } })).config;
  expect(Object.keys(config)).toEqual(['type', 'networking', 'packages']);
  await updated({ env: { A: '1', B: '2' } });
  expect(await updated({})).toEqual({ ...config, env: { A: '1', B: '2' } });
  expect(await updated({ env: { B: '3' } })).toEqual({ ...config, env: { B: '3' } });
  expect(await updated({ env: null })).toEqual(config);
});

test("forks and imports keep the session's values, unless an import names another environment", async () => {
  const { id } = await environmentOf(cuttle, { env: { STAGE: AWKWARD } });
  const session = await cuttle.converse(obey, {}, { environment_id: id });
  await run(session, 'OWN=kept');
  await cuttle.beta.environments.update(id, { config: { type: 'cloud', env: { STAGE: 'later' } } });
  const archive = await exportOf(cuttle, session.id);
  const seenIn = async (conversation) => (await run(conversation, 'echo "$OWN $STAGE"')).text;
  expect(await seenIn(await forkOf(session))).toBe(`kept ${AWKWARD}`);
  expect(await seenIn(await imported(cuttle, archive))).toBe(`kept ${AWKWARD}`);
  expect(await seenIn(await imported(cuttle, archive, `?environment_id=${id}`))).toBe('kept later');
});

test("a worker's sandboxes get them", async () => {
  const office = await site(cuttle);
  await cuttle.beta.environments.update(office.id, { config: { type: 'self_hosted', env: { AWKWARD } } });
  await office.worker();
  const session = await office.session();
  expect(await session.run(bash('printenv AWKWARD'))).toEqual({ text: AWKWARD, isError: false, errors: [] });
});

test.skipIf(!existsSync('/usr/bin/pip3') && !process.env.CI)('a search path hides no package', async () => {
  const mirror = await registry();
  const own = await ownDeployment({ env: mirror.env });
  const config = { packages: { pip: [mirror.wheel('1.0.0')] }, env: { PYTHONPATH: '/workspace/lib' } };
  const { run } = await sessionIn(own, await environmentOf(own, config));
  const script = 'import mine, salute; print(salute.version)';
  expect((await run(`mkdir lib; touch lib/mine.py; python3 -c '${script}'`)).text).toBe('1.0.0');
});

test.each([
  [{ env: { '1ST': 'x' } }, 'config.env.1ST: Must be letters, digits and underscores'],
  [{ env: { https_proxy: 'x' } }, 'config.env.https_proxy: The sandbox needs this variable'],
  [{ env: { SSL_CERT_FILE: 'x' } }, 'SSL_CERT_FILE: The sandbox needs this variable for its proxy'],
  [{ env: { RANDOM: '4' } }, "RANDOM: The sandbox's shell keeps this name"],
  [{ env: { PORT: 8080 } }, 'config.env.PORT: Must be text. Put it in quotes'],
  [{ env: { A: 'a\0' } }, 'Must hold no NUL'],
  [{ env: ['A=1'] }, 'config.env: Must be names with values'],
  [{ env: { A: 'é'.repeat(32_768) } }, 'at most 64 KiB'],
  [{ env: Object.fromEntries(Array.from({ length: 101 }, (_, n) => [`V${n}`, ''])) }, 'At most 100'],
  [{ type: 'self_hosted', hand: 'own', env: { A: '1' } }, 'config.env: Cuttle starts no shell'],
])('bad variables are refused with the reason (%#)', async (config, reason) => {
  await expect(environmentOf(cuttle, config)).rejects.toMatchObject({
    status: 400,
    error: { error: { message: expect.stringContaining(reason) } },
  });
});
