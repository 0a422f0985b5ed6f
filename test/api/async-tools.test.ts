import { describe, expect, onTestFinished, test } from 'vitest';
import {
  allow,
  askingFor,
  asksIn,
  reply,
  saidIn,
  stopOf,
  useAsyncTools,
  waitingOn,
} from '../support/async-sessions.js';
import {
  ASYNC,
  answer,
  ask,
  expectEachToExtendTheLast,
  opening,
  script,
  TOOLS,
  toldIn,
} from '../support/async-tools.js';
import { all, bash, Conversation, gate, message, ofType, text } from '../support/conversation.js';
import { expectRefusal } from '../support/deployment.js';
import { image, png } from '../support/media.js';
import { delegate, lastTold, reportsIn, team } from '../support/team.js';
import { workflow } from '../support/workflows.js';

const { cuttle, converse, logOf, started } = useAsyncTools();

describe('the setting', () => {
  test('is off by default, and then the model has none of its tools', async () => {
    const [plain, async] = [await cuttle.converse(), await converse([])];
    const offered = async (conversation) => {
      await conversation.turn('Go.');
      const names = conversation.requests()[0].tools.map(({ name }) => name);
      return [
        (await conversation.retrieve()).async_tools.type,
        names.filter((name) => /script|task/.test(name)),
      ];
    };
    expect(await offered(plain)).toEqual(['disabled', []]);
    expect(await offered(async)).toEqual(['enabled', ['run_script', 'wait_for_task', 'stop_task']]);
  });

  test('passes from a deployment to its runs, and is kept by an update that does not name it', async () => {
    const { deployments, sessions } = cuttle.beta;
    const { agent, environment_id } = await (await converse([])).retrieve();
    const params = { name: 'd', agent: agent.id, environment_id, initial_events: [message('Go.')] };
    const { id } = await deployments.create({ ...params, ...ASYNC });
    const ofRun = async () =>
      (await sessions.retrieve((await deployments.run(id)).session_id)).async_tools.type;
    expect(await deployments.update(id, { name: 'e' })).toMatchObject(ASYNC);
    expect(await ofRun()).toBe('enabled');
    await expectRefusal(deployments.update(id, { async_tools: null }), 400, /^async_tools: /);
    await deployments.update(id, { async_tools: { type: 'disabled' } });
    expect(await ofRun()).toBe('disabled');
  });
});

describe('a direct call', () => {
  test('that is answered with nothing else to attend to costs no extra request', async () => {
    const conversation = await converse(opening(ask('a'), ask('b')));
    const [a, b] = asksIn(await conversation.turn('Go.'));
    expect(stopOf(await reply(conversation, answer(b, 'B')))).toEqual(waitingOn(a));
    expect(saidIn(await reply(conversation, answer(a, 'A')))).toBe('A\nB');
    expect(conversation.requests()).toHaveLength(2);
  });

  test('stays open while messages are answered, and its result comes later, image and all', async () => {
    const conversation = await converse(opening(ask('a')));
    const [call] = asksIn(await conversation.turn('Go.'));
    for (const words of ['Still there?', 'And now?']) {
      const events = await conversation.turn(words);
      expect(saidIn(events)).toContain(words);
      expect(stopOf(events)).toEqual(waitingOn(call));
    }
    const picture = image(png(4, 4));
    const events = await reply(conversation, answer(call, [...text('Late.'), picture]));
    expect(saidIn(events)).toMatch(new RegExp(`ask in the task ${call.id} has finished.*\nLate\\.`));
    expect(stopOf(events).type).toBe('end_turn');
    expect(conversation.requests().at(-1).messages.at(-1).content).toContainEqual(picture);
    expectEachToExtendTheLast(conversation.requests());
    expect(ofType(await conversation.history(), 'user.custom_tool_result')).toHaveLength(1);
  });

  test('that needs approval holds only itself', async () => {
    const write = { name: 'write', input: { file_path: '/workspace/f', content: 'x' } };
    const conversation = await converse(opening(write, bash('echo free')), askingFor('write'));
    const events = await conversation.turn('Go.');
    const [asking] = ofType(events, 'agent.tool_use');
    expect(ofType(events, 'agent.tool_result')).toMatchObject([{ content: text('free') }]);
    expect(saidIn(await conversation.turn('Well?'))).toMatch(/waits for the user's approval.*free.*Well\?/s);
    const denied = await reply(conversation, { ...allow(asking, 'deny'), deny_message: 'Not there.' });
    expect(saidIn(denied)).toMatch(/write .* has failed.*Not there\./s);
  });

  test('that is a long command runs on while a message is answered, until the model stops it', async () => {
    const conversation = await converse((request) => {
      if (request.messages.length === 1) return { calls: [bash('echo begun; sleep 600')] };
      if (lastTold(request) !== 'Stop it.') return { text: lastTold(request) };
      const [, task] = /as the task (\w+)/.exec(JSON.stringify(request.messages));
      return { calls: [{ name: 'stop_task', input: { task } }] };
    });
    await conversation.send(message('Go.'));
    await started(conversation);
    await conversation.send(message('Hello?'));
    expect(saidIn(await conversation.until('agent.message'))).toMatch(/has not finished.*Hello\?/s);
    expect((await conversation.retrieve()).status).toBe('running');
    const events = await conversation.turn('Stop it.');
    expect(ofType(events, 'agent.tool_result')).toMatchObject([{ is_error: true }]);
    expect(toldIn(conversation)).toMatch(/bash .* has failed.*interrupted/s);
  });

  test('whose result comes during a request changes no request, and each can be rebuilt', async () => {
    const [asked, held] = [gate(), gate()];
    const conversation = await converse((request) => {
      const step = { thinking: 'Hm.', ...opening(ask('a'))(request) };
      if (!lastTold(request).endsWith('Slow.')) return step;
      asked.open();
      return held.opened.then(() => step);
    });
    const [call] = asksIn(await conversation.turn('Go.'));
    await conversation.send(message('Slow.'));
    await asked.opened;
    await conversation.send(answer(call, 'Meanwhile.'));
    held.open();
    expect(saidIn(await conversation.until())).toContain('Meanwhile.');
    expectEachToExtendTheLast(conversation.requests());
    for (const [index, { id }] of (await logOf(conversation, 'span.model_request_start')).entries()) {
      const { request } = await cuttle.client.get(`/v1/sessions/${conversation.id}/events/${id}/request`);
      expect(request.messages).toEqual(conversation.requests()[index].messages);
    }
  });
});

describe('open tasks', () => {
  /** A session that is idle, with a script's call and a direct one open. */
  async function withTasks(agent = {}) {
    const conversation = await converse(
      opening(script('console.log("Begun."); return tools.ask({what: "inner"})'), ask('outer')),
      agent,
    );
    const calls = asksIn(await conversation.turn('Go.'));
    await conversation.turn('Hello?');
    const [inner, outer] = ['inner', 'outer'].map((what) => calls.find(({ input }) => input.what === what));
    return { conversation, inner, outer };
  }

  test('outlast a summary, which the model is given with a list of them', async () => {
    const { conversation, inner, outer } = await withTasks({ metadata: { 'cuttle.context.window': '9000' } });
    const [tag] = [...cuttle.scripts.keys()].slice(-1);
    cuttle.scripts.set(tag, () => ({ text: 'Noted.' }));
    while ((await logOf(conversation, 'context.compacted')).length === 0)
      await conversation.turn('word '.repeat(900));
    expect(JSON.stringify(conversation.requests().at(-1).messages)).not.toContain('run_script');
    expect(toldIn(conversation)).toMatch(
      new RegExp(`still open: script_\\d+ \\(waits for ask\\), ${outer.id}`),
    );
    expect(stopOf(await reply(conversation, answer(inner, 'Inner.'), answer(outer, 'Outer.'))).type).toBe(
      'end_turn',
    );
    expect(toldIn(conversation)).toMatch(/Outer\..*Inner\./s);
  });

  test.each(['fork', 'import'])('end in a copy made by %s, and go on in the original', async (how) => {
    const { conversation, inner, outer } = await withTasks();
    const { client } = cuttle;
    const archive = async () =>
      Buffer.from(
        await (await client.get(`/v1/sessions/${conversation.id}/export`).asResponse()).arrayBuffer(),
      );
    const made = await (how === 'fork'
      ? client.post(`/v1/sessions/${conversation.id}/fork`, { body: {} })
      : client.post('/v1/sessions/import', { body: await archive() }));
    expect(made).toMatchObject({ ...ASYNC, status: 'idle' });
    const copy = await new Conversation(client, made.id).open();
    onTestFinished(() => copy.close());
    const events = await copy.turn('Well?');
    expect(saidIn(events)).toMatch(
      /ask in the task sevt_\w+ has failed.*script_\d+ has failed.*was copied.*It printed:\nBegun\./s,
    );
    expect([stopOf(events).type, asksIn(events)]).toEqual(['end_turn', []]);
    await reply(conversation, answer(inner, 'Inner.'), answer(outer, 'Outer.'));
    expect(toldIn(conversation)).toMatch(/Outer\..*Inner\./s);
  });

  test('end when the model fails, which is told so with the next message', async () => {
    const failure = { error: { status: 400, type: 'invalid_request_error' } };
    const model = opening(script('return tools.ask({})'));
    const conversation = await converse((request) =>
      lastTold(request) === 'Fail.' ? failure : model(request),
    );
    await conversation.turn('Go.');
    const events = await conversation.turn('Fail.');
    expect(stopOf(events).type).toBe('retries_exhausted');
    expect(ofType(events, 'user.custom_tool_result')).toMatchObject([{ is_error: true }]);
    expect(saidIn(await conversation.turn('Again.'))).toMatch(
      /has failed.*The turn failed.*had made 1 call/s,
    );
  });

  test("go on while a workflow's report is answered", async () => {
    cuttle.scripts.delete('');
    const model = opening(ask('a'), workflow('return await agent("Say it.")'));
    const conversation = await converse(model, { multiagent: { type: 'multiagent_20261001' } });
    const events = await conversation.turn('Go.');
    expect(saidIn(events)).toContain('Its script returned');
    expect(stopOf(events)).toEqual(waitingOn(...asksIn(events)));
  });

  test('do not keep a session from being archived', async () => {
    const { conversation, inner } = await withTasks();
    await cuttle.beta.sessions.archive(conversation.id);
    await expectRefusal(conversation.send(answer(inner, 'Late.')), 400, 'archived session');
  });

  test('of a child hold back its report, which reaches a coordinator that has a task of its own', async () => {
    const child = await cuttle.agent(opening(script('return tools.ask({what: "child"})')), {
      name: 'child',
      ...TOOLS,
    });
    const { conversation, lead, eventsOf } = await team(cuttle, [child], TOOLS, ASYNC);
    const events = await lead(delegate('child'), ask('lead'));
    const [ofChild, ofLead] = ['child', 'lead'].map((what) =>
      asksIn(events).find(({ input }) => input.what === what),
    );
    expect(reportsIn(events)).toEqual([]);
    const rest = await reply(conversation, answer(ofChild, 'For the child.'));
    expect(reportsIn(rest)).toEqual([expect.stringContaining('For the child.')]);
    expect(stopOf(rest)).toEqual(waitingOn(ofLead));
    expect(ofType(await eventsOf(ofChild.session_thread_id), 'agent.thread_message_sent')).toHaveLength(1);
  });

  test('of a coordinator go on while it waits for its agents', async () => {
    const child = await cuttle.agent(opening(ask('child')), { name: 'child', ...TOOLS });
    const { conversation, lead } = await team(cuttle, [child], TOOLS, ASYNC);
    const events = await lead(delegate('child'), script('return tools.ask({what: "lead"})'), {
      name: 'wait_for_agents',
    });
    expect(stopOf(events).event_ids).toHaveLength(2);
    await reply(
      conversation,
      answer(
        asksIn(events).find(({ input }) => input.what === 'lead'),
        'Mine.',
      ),
    );
    expect(toldIn(conversation)).toContain('It returned:\nMine.');
    expect((await all(cuttle.beta.sessions.threads.list(conversation.id))).length).toBe(2);
  });
});
