import { describe, expect, test } from 'vitest';
import { ASYNC, answer, opening, script, TOOLS, toldIn } from '../support/async-tools.js';
import { TOOLSET } from '../support/client.js';
import { bash, type Conversation, forever, message, ofType, text, typesOf } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { INSIDE, soleSandbox } from '../support/sandboxes.js';
import { ENGINE, ON_HOST, type TestServer } from '../support/server.js';

/** Holds a command until the test writes the file `go`. */
const HOLD = 'touch /workspace/held; until [ -e /workspace/go ]; do sleep 0.02; done';

/** The workspace of the server's one sandbox, from the host, once a command there has reached `HOLD`. */
async function heldCommand(server: TestServer) {
  const { made, touch } = await soleSandbox(server);
  await made('held');
  return { wrote: made, release: () => touch('go') };
}

/** The history, once the session is idle. The client says nothing until the model has had `requests` requests. */
async function finishedAlone(conversation: Conversation, requests: number) {
  await expect.poll(() => conversation.requests().length).toBeGreaterThanOrEqual(requests);
  await expect.poll(async () => (await conversation.retrieve()).status).toBe('idle');
  const history = await conversation.history();
  expect(conversation.requests()).toHaveLength(requests);
  expect(ofType(history, 'session.error')).toEqual([]);
  expect(history.at(-1).stop_reason).toEqual({ type: 'end_turn' });
  return history;
}

const textsOf = (events, type: string) => ofType(events, type).map(({ content }) => content[0].text);

// A container cannot tell the two apart, and takes longer to start.
const SIGNALS: NodeJS.Signals[] = ENGINE ? ['SIGKILL'] : ['SIGKILL', 'SIGTERM'];

describe.each(SIGNALS)('after %s and a restart', (signal) => {
  test('a command in flight runs on, once, and the shell keeps its state', async () => {
    const cuttle = await ownDeployment();
    const conversation = await cuttle.converse([
      { calls: [bash(`cd /tmp; kept=yes; echo ran >> runs; echo before; ${HOLD}; echo after`)] },
      { calls: [bash('echo $PWD $kept; cat runs')] },
    ]);
    await conversation.send(message('Go.'));
    const command = await heldCommand(cuttle.server);
    await cuttle.server.stop(signal);
    await cuttle.server.start();
    command.release();

    expect(ofType(await finishedAlone(conversation, 3), 'agent.tool_result')).toMatchObject([
      { is_error: false, content: text('before\nafter') },
      { is_error: false, content: text('/tmp yes\nran') },
    ]);
    const { marks, spans } = await cuttle.client.get(`/v1/sessions/${conversation.id}/timeline`);
    const ending = signal === 'SIGKILL' ? 'crash' : 'handover';
    expect(marks.map(({ kind }) => kind)).toEqual(['message', ending, 'takeover']);
    expect(spans.find(({ kind }) => kind === 'outage').at_most).toBe(ending === 'crash' || undefined);
  });

  test('a script goes on from its command in flight, and makes no call again', async () => {
    const cuttle = await ownDeployment();
    const source = `const asked = tools.ask({ what: Math.random() });
      await tools.bash({ command: 'echo first >> runs' });
      await tools.bash({ command: 'echo second >> runs; ${HOLD}' });
      return [await asked, await tools.bash({ command: 'cat runs' })];`;
    const conversation = await cuttle.converse(opening(script(source)), TOOLS, ASYNC);
    await conversation.send(message('Go.'));
    const command = await heldCommand(cuttle.server);
    await conversation.send(
      answer(ofType(await conversation.history(), 'agent.custom_tool_use')[0], 'Kept.'),
    );
    await cuttle.server.stop(signal);
    await cuttle.server.start();
    command.release();

    await expect.poll(() => toldIn(conversation)).toContain('["Kept.","first\\nsecond"]');
    const history = await conversation.history();
    expect(typesOf(history).filter((type) => type.endsWith('tool_use'))).toHaveLength(4);
  });

  test('the timeline shows what happened during the wait for a retry', async () => {
    const cuttle = await ownDeployment({ config: { model: { first_retry_seconds: 50 } } });
    const conversation = await cuttle.converse([{ error: { status: 429 } }]);
    await conversation.send(message('Go.'));
    await conversation.until('session.status_rescheduled');
    await cuttle.server.stop(signal);
    await cuttle.server.start();

    const timeline = () => cuttle.client.get(`/v1/sessions/${conversation.id}/timeline`);
    await expect
      .poll(async () => (await timeline()).marks.map(({ kind }) => kind))
      .toEqual(['message', 'fault', signal === 'SIGKILL' ? 'crash' : 'handover', 'takeover']);
    expect((await timeline()).open.map(({ kind }) => kind)).toEqual(['running', 'retry']);
  });

  test('a command that ended while no server ran has its real result logged', async () => {
    const cuttle = await ownDeployment();
    const conversation = await cuttle.converse([
      { calls: [bash(`echo ran >> runs; ${HOLD}; cat runs; touch ended; (exit 3)`)] },
    ]);
    await conversation.send(message('Go.'));
    const command = await heldCommand(cuttle.server);
    await cuttle.server.stop(signal);
    command.release();
    await command.wrote('ended');
    await cuttle.server.start();

    expect(ofType(await finishedAlone(conversation, 2), 'agent.tool_result')).toMatchObject([
      { is_error: true, content: text('ran\n[exit code 3]') },
    ]);
  });

  test('a model request is made again, and none of the first answer is published', async () => {
    const cuttle = await ownDeployment();
    const steps = [{ text: 'Half a', midStream: forever }, { text: 'Whole.' }];
    const conversation = await cuttle.converse(() => steps.shift());
    await conversation.open({ event_deltas: ['agent.message'] });
    await conversation.send(message('Go.'));
    await conversation.until('event_delta');
    await cuttle.server.stop(signal);
    await cuttle.server.start();

    const history = await finishedAlone(conversation, 2);
    expect(textsOf(history, 'agent.message')).toEqual(['Whole.']);
    expect(ofType(history, 'span.model_request_end')).toMatchObject(
      ofType(history, 'span.model_request_start').map(({ id }) => ({ model_request_start_id: id })),
    );
    expect(conversation.requests()[1]).toEqual(conversation.requests()[0]);
    const { spans } = await cuttle.client.get(`/v1/sessions/${conversation.id}/timeline`);
    expect(spans.filter(({ kind }) => kind === 'model').map(({ outcome }) => outcome)).toEqual([
      'lost',
      undefined,
    ]);
  });

  test('waiting messages reach the model, once each and in order', async () => {
    const cuttle = await ownDeployment();
    const conversation = await cuttle.converse([{ calls: [bash(HOLD)] }]);
    const sent = await conversation.send(message('One.'));
    const command = await heldCommand(cuttle.server);
    sent.push(...(await conversation.send(message('Two.'))), ...(await conversation.send(message('Three.'))));
    await cuttle.server.stop(signal);
    await cuttle.server.start();
    command.release();

    expect(ofType(await finishedAlone(conversation, 2), 'user.message')).toEqual(
      sent.map((event) => ({ ...event, processed_at: expect.any(String) })),
    );
    expect(conversation.requests()[1].messages.at(-1).content).toMatchObject([
      { type: 'tool_result' },
      { text: 'Two.' },
      { text: 'Three.' },
    ]);
  });

  test('a call still waits for its confirmation, and runs once it has it', async () => {
    const cuttle = await ownDeployment();
    const tools = [{ ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }];
    const conversation = await cuttle.converse([{ calls: [bash('echo ran >> runs; cat runs')] }], { tools });
    const asking = await conversation.turn('Go.');
    await cuttle.server.stop(signal);
    await cuttle.server.start();
    expect(await conversation.history()).toEqual(asking);

    const [tool_use_id] = asking.at(-1).stop_reason.event_ids;
    await conversation.send({ type: 'user.tool_confirmation', tool_use_id, result: 'allow' });
    expect(textsOf(await finishedAlone(conversation, 2), 'agent.tool_result')).toEqual(['ran']);
  });

  test('an interrupt that was acknowledged, but not yet applied, ends the command and the turn', async () => {
    // While the runner is frozen it can end no command, so the interrupt has to wait. A shutdown must not.
    const cuttle = await ownDeployment({
      env: ON_HOST,
      config: { sandboxes: { unresponsive_seconds: 600 } },
    });
    const runner = (action: string) => `${INSIDE} kill -${action} $PPID`;
    const conversation = await cuttle.converse([
      { calls: [bash(`${runner('STOP')}; ${HOLD}; ${runner('CONT')}; sleep 600`)] },
      { calls: [bash('while pgrep sleep >/dev/null; do :; done; echo none')] },
    ]);
    await conversation.send(message('Go.'));
    const command = await heldCommand(cuttle.server);
    const [interrupt] = await conversation.send({ type: 'user.interrupt' });
    expect((await conversation.history()).at(-1)).toMatchObject({ id: interrupt.id, processed_at: null });
    await cuttle.server.stop(signal);
    command.release();
    await cuttle.server.start();

    const history = await finishedAlone(conversation, 1);
    expect(ofType(history, 'user.interrupt')).toEqual([{ ...interrupt, processed_at: expect.any(String) }]);
    expect(textsOf(history, 'agent.tool_result')).toEqual([expect.stringContaining('was interrupted')]);
    await conversation.open();
    expect(textsOf(await conversation.turn('What is left?'), 'agent.tool_result')).toEqual(['none']);
  });
});

test('SIGTERM exits with 0 although a command, a model request and streams are open', async () => {
  const cuttle = await ownDeployment();
  const steps = [{ text: 'Half a', midStream: forever }, { text: 'Whole.' }];
  const thinking = await cuttle.converse(() => steps.shift());
  const working = await cuttle.converse([{ calls: [bash(`${HOLD}; echo done`)] }]);
  await Promise.all([thinking.send(message('Go.')), working.send(message('Go.'))]);
  await expect.poll(() => thinking.requests()).toHaveLength(1);
  const command = await heldCommand(cuttle.server);

  expect(await cuttle.server.stop('SIGTERM')).toBe(0);
  for (const conversation of [thinking, working])
    expect(typesOf(await conversation.rest())).not.toContain('session.status_idle');

  await cuttle.server.start();
  command.release();
  expect(textsOf(await finishedAlone(thinking, 2), 'agent.message')).toEqual(['Whole.']);
  expect(textsOf(await finishedAlone(working, 2), 'agent.tool_result')).toEqual(['done']);
});
