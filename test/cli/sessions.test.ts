// `cuttle sessions`, as a real process against a real server. The model is the stand-in.

import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bash, gate, message, ofType } from '../support/conversation.js';
import { useCommandLine } from './command-line.js';

const { cuttle, folder, run, json, file } = useCommandLine();

describe('sessions', () => {
  const HOSTILE = 'title\x1b]0;owned\x07';

  test('list, show and why say what a session waits for, as plain text', async () => {
    const ask = {
      type: 'agent_toolset_20260401',
      default_config: { permission_policy: { type: 'always_ask' } },
    };
    const conversation = await cuttle.converse(
      [{ text: HOSTILE, calls: [{ name: 'bash', input: { command: 'make deploy' } }] }],
      { name: 'asker', tools: [ask] },
      { title: HOSTILE },
    );
    await conversation.turn('Go.');
    const { id } = await conversation.retrieve();
    const [listed, shown, why, missing] = await Promise.all([
      json('sessions', 'list', '--agent', 'asker'),
      run('sessions', 'show', id),
      run('sessions', 'why', id),
      run('sessions', 'tail', 'sesn_none'),
    ]);
    expect(listed).toMatchObject([{ id, title: HOSTILE, diagnosis: { waiting_on: { reason: 'answers' } } }]);
    expect(shown.stdout).toMatch(
      /^title␛\]0;owned␇\n.*needs approval, waiting for an answer to a call.*\ntitle␛/s,
    );
    expect(why.stdout).toMatch(/for an answer to a call.*bash make deploy/s);
    expect(missing.code).toBe(5);
  });

  test('list searches, and tells a failed session from one that finished', async () => {
    const error = { status: 400, type: 'invalid_request_error' };
    const done = await cuttle.converse([], {}, { metadata: { team: 'red' } });
    const broken = await cuttle.converse([{ error }]);
    for (const conversation of [broken, done]) await conversation.turn('Feed the walrus.');
    const [sorted, labelled, failed] = await Promise.all([
      json('sessions', 'list', '--query', 'walrus', '--sort', 'updated'),
      json('sessions', 'list', '--metadata', 'team=red'),
      run('sessions', 'list', '--attention', '--query', 'walrus'),
    ]);
    expect([sorted, labelled]).toMatchObject([[{ id: done.id }, { id: broken.id }], [{ id: done.id }]]);
    expect(failed.stdout).toMatch(new RegExp(`${broken.id}.*idle.*failed\n$`));
    expect(failed.stdout).not.toContain(done.id);
  });

  test('tail gives each event once, and ends at the idle', async () => {
    const held = gate();
    const conversation = await cuttle.converse([{ text: ['One, ', 'two.'], midStream: () => held.opened }]);
    await conversation.send(message('Count.'));
    const tail = run('sessions', 'tail', (await conversation.retrieve()).id, '--json');
    tail.child.stdout.once('data', () => held.open());
    const { code, stdout } = await tail;
    const printed = stdout
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect([code, printed.at(-1).type]).toEqual([0, 'session.status_idle']);
    expect(printed).toEqual(await conversation.history());
  });

  test('a fork before a call has the results of the earlier calls of its response', async () => {
    const conversation = await cuttle.converse([{ calls: [bash('echo one'), bash('echo two')] }]);
    const [, second] = ofType(await conversation.turn('Go.'), 'agent.tool_use');
    const fork = await json('sessions', 'fork', conversation.id, '--before', second.id);
    const { data } = await cuttle.beta.sessions.events.list(fork.id, { types: ['agent.tool_result'] });
    expect(data).toMatchObject([{ content: [{ text: 'one' }] }, { is_error: true }]);
  });

  test('a fork with another model keeps the rest of the agent as it was at that point', async () => {
    const conversation = await cuttle.converse();
    const idle = (await conversation.turn('One.')).at(-1);
    const { id, agent } = await conversation.retrieve();
    await cuttle.beta.sessions.update(id, { agent: { tools: [] } });
    const fork = await json('sessions', 'fork', id, '--at', idle.id, '--model', 'scripted');
    expect(fork.agent).toMatchObject({ model: { id: 'scripted' }, system: agent.system, tools: agent.tools });
  });

  test('a fork, and an export that is imported, hold the conversation', async () => {
    const conversation = await cuttle.converse([{ text: 'First.' }, { text: 'Second.' }]);
    const idle = (await conversation.turn('One.')).at(-1);
    await conversation.turn('Two.');
    const { id, agent } = await conversation.retrieve();
    const said = async (session) =>
      (await cuttle.beta.sessions.events.list(session, { types: ['agent.message'] })).data.map(
        ({ content }) => content[0].text,
      );

    const [archive, taken] = [join(folder, `${id}.tar.gz`), file('taken', 'mine')];
    const { data: log } = (await cuttle.raw('GET', `/v1/sessions/${id}/log?limit=100`)).body;
    const { position } = log.find((event) => event.id === idle.id);
    const [fork, exported, refused, astray] = await Promise.all([
      json('sessions', 'fork', id, '--at', String(position), '--model', 'scripted'),
      run('sessions', 'export', id, '-o', folder),
      run('sessions', 'export', id, '-o', taken),
      run('sessions', 'export', id, '-o', join(taken, 'below')),
    ]);
    expect(fork.agent).toMatchObject({ model: { id: 'scripted' }, system: agent.system, tools: agent.tools });
    expect(await said(fork.id)).toEqual(['First.']);
    expect([exported.stdout, statSync(archive).mode & 0o777]).toEqual([`${archive}\n`, 0o600]);
    expect([refused.code, readFileSync(taken, 'utf8')]).toEqual([2, 'mine']);
    expect([astray.code, astray.stderr]).toEqual([2, `cuttle: --output: There is no folder ${taken}.\n`]);
    expect(await said((await run('sessions', 'import', archive)).stdout.trim())).toEqual([
      'First.',
      'Second.',
    ]);
  });
});

test('help names a subcommand, and refuses one that there is not', async () => {
  expect(await run('help', 'sessions', 'tail')).toEqual(await run('sessions', 'tail', '--help'));
  expect(await run('help', 'sessions', 'tale')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("unknown command 'sessions tale'"),
  });
});
