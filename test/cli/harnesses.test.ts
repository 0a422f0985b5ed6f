import { expect, test } from 'vitest';
import { forkOf } from '../forks/forking.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { API_KEY } from '../support/server.js';
import { Command } from './command.js';

const cuttle = useDeployment({ nodes: null });

async function run(...args: string[]) {
  const command = new Command(args, { env: { CUTTLE_URL: cuttle.client.baseURL, CUTTLE_API_KEY: API_KEY } });
  return { code: await command.exited, stdout: command.stdout, stderr: command.stderr };
}

test('--harness holds for one session, and for its forks until one names another', async () => {
  const agent = await cuttle.agent(() => ({ text: 'Said.' }));
  const isClaudeCode = () => JSON.stringify(agent.requests().at(-1).system).includes('You are Claude Code');
  expect(await run('run', 'Go', '--agent', agent.id, '--harness', 'claude-code')).toMatchObject({ code: 0 });
  expect(isClaudeCode()).toBe(true);
  const stored = await cuttle.beta.agents.retrieve(agent.id);
  expect(stored.metadata).toEqual({});

  const [{ id }] = (await cuttle.beta.sessions.list({ agent_id: agent.id })).data;
  const { client } = cuttle;
  await (await forkOf({ id, client }, { model: stored.model.id })).turn('Again.');
  expect(isClaudeCode()).toBe(true);
  const forked = await run('sessions', 'fork', id, '--harness', 'native');
  await (await forkOf({ id: forked.stdout.trim(), client })).turn('Again.');
  expect(isClaudeCode()).toBe(false);
  await expectRefusal(forkOf({ id, client }, { harness: 'nonesuch' }), 400, 'No harness is named');
});

test('the harnesses are listed, and named to one who asks for another', async () => {
  const { data } = await cuttle.client.get('/v1/harnesses');
  expect(data[0]).toEqual({ type: 'harness', name: 'native', is_default: true, unavailable: null });
  expect(await run('run', 'Go', '--harness', 'nonesuch')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('This server has: native, direct, claude-code'),
  });
});

test('the scripted model runs a command under Claude Code', async () => {
  const flags = ['--model', 'scripted', '--harness', 'claude-code'];
  const { stdout, stderr } = await run('run', '$ echo $((6 * 7))x', ...flags);
  expect(stdout + stderr).toContain('42x');
});
