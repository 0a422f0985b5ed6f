// Workflow runs on the command line, as a real process against a real server. The model is the stand-in.

import { expect, test } from 'vitest';
import { bash, gate, message } from '../support/conversation.js';
import { ASK } from '../support/team.js';
import { conductor, promptOf, workflow } from '../support/workflows.js';
import { Command } from './command.js';
import { useCommandLine } from './command-line.js';

const { cuttle, run, json } = useCommandLine();
const HOSTILE = 'x\x1b]0;owned\x07';
const ASKING = {
  type: 'agent_toolset_20260401',
  default_config: { permission_policy: { type: 'always_ask' } },
};
const env = () => ({ CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key });
const leader = (script: string, tools) =>
  cuttle.agent([{ calls: [workflow(script)] }, { text: 'Started.' }, { text: 'All read.' }], {
    multiagent: { type: 'multiagent_20261001' },
    tools,
  });

test('run --yes approves the calls of some agents while another works, in a few lines, up to the last turn', async () => {
  const approved = gate();
  let results = 0;
  cuttle.scripts.set('', async (request) => {
    if (promptOf(request) === 'slow') await approved.opened;
    else if (request.messages.length === 1) return { calls: [bash('true')] };
    else if (++results === 8) approved.open();
    return { text: 'Did it.' };
  });
  const script = `phase('Work'); await Promise.all([...'abcdefgh', 'slow'].map((task) => agent(task)));`;
  const { stdout, stderr, code } = await run(
    'run',
    'Go.',
    '--yes',
    '--agent',
    (await leader(script, [ASKING])).id,
  );
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/All read\.\n$/);
  expect(stderr).toMatch(
    /◆ Workflow job has started.*◆ job: phase Work.*◆ Workflow job: completed · 9 done/s,
  );
  expect(stderr.match(/● bash/g)).toHaveLength(3);
});

test('a chat on a terminal names the agent that asks, and counts the others in one line', async () => {
  const held = gate();
  cuttle.scripts.set('', async (request) => {
    if (promptOf(request) === 'slow') await held.opened;
    else if (request.messages.length === 1) return { calls: [bash('echo checked')] };
    return { text: 'Did it.' };
  });
  const script = `await Promise.all([agent('slow'), agent('ask', { label: ${JSON.stringify(HOSTILE)} })]);`;
  const agent = await leader(script, [ASKING]);
  const chat = new Command(['chat', '--agent', agent.id], { env: env(), inTerminal: true });
  await chat.type('› ', 'Go.\r');
  await chat.screenMatches(
    /Allow bash for x␛\]0;owned␇\?.*◆ job: running · 1 running, 1 waiting.*\[y\/a\/n\]/s,
  );
  chat.press('y\r');
  await chat.screenMatches(/◆ job: running · 1 done, 1 running/);
  held.open();
  await chat.screenMatches(/Workflow job: completed · 2 done.*All read\./s);
  expect(await chat.screen()).not.toContain('job: running');
});

test('tail joins a run that waits for an answer, and follows it through the turn that reads its result', async () => {
  const session = await conductor(
    cuttle,
    (request) =>
      promptOf(request) === 'ask' && request.messages.length === 1
        ? { calls: [{ name: 'ask', input: {} }] }
        : { text: 'Did it.' },
    { tools: [ASK] },
  );
  const events = await session.lead(workflow(`await agent('first'); await agent('ask');`));
  const tail = new Command(['sessions', 'tail', session.id], { env: env() });
  await expect.poll(() => tail.stderr).toContain(`cuttle chat ${session.id}`);
  const [custom_tool_use_id] = events.at(-1).stop_reason.event_ids;
  await session.conversation.send({ type: 'user.custom_tool_result', custom_tool_use_id, content: [] });
  expect(await tail.exited).toBe(0);
  expect(tail.stdout).toMatch(/job has started.*● ask.*job: completed · 2 done\n\nNoted\.\n$/s);
});

test('show lists the runs, and workflow gives the phases, threads and script of one, as text', async () => {
  const session = await conductor(cuttle, (request) =>
    promptOf(request) === 'bad' ? { error: { status: 400, type: 'invalid_request_error' } } : { text: 'Ok.' },
  );
  const script = [
    `phase('Find'); // ${HOSTILE}`,
    `await agent('good', { label: ${JSON.stringify(HOSTILE)} });`,
    `await Promise.allSettled([agent('bad'), agent('')]);`,
    `throw new Error('Gave up');`,
  ].join('\n');
  await session.lead(workflow(script, { name: HOSTILE, phases: ['Find', 'Never'] }));
  session.plan(workflow('return 7;'));
  await session.conversation.send(message('Again.'));
  await session.conversation.until('workflow_run.status_ended');

  const [shown, text, failed, latest, missing] = await Promise.all([
    run('sessions', 'show', session.id),
    run('sessions', 'workflow', session.id, HOSTILE),
    json('sessions', 'workflow', session.id, HOSTILE),
    json('sessions', 'workflow', session.id),
    run('sessions', 'workflow', session.id, 'other'),
  ]);
  expect(shown.stdout).toMatch(
    /Workflow +x␛.*: failed · 1 done, 2 failed, 1 retried\nWorkflow +job .*: completed/,
  );
  expect(text.stdout).toMatch(
    /Phase Find · ended.*\tx␛\]0;owned␇\tdone\t\$0\.\d{4}.*Never · not started.*\n> 4 {2}throw/s,
  );
  expect(shown.stdout + text.stdout).not.toContain('\x1b');
  expect(failed).toMatchObject({
    script,
    error: { type: 'program_error', line: 4 },
    threads: [{ label: HOSTILE, state: 'done' }, { state: 'retried' }, { state: 'failed' }],
    refusals: [expect.stringContaining('Must not be empty')],
  });
  expect(failed.threads[0].cost).toBeGreaterThan(0);
  expect(latest).toMatchObject({ name: 'job', state: 'completed', returned: '7' });
  expect(missing.code).toBe(5);
});
