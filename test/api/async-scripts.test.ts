import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema';
import { describe, expect, test } from 'vitest';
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
import { answer, expectEachToExtendTheLast, opening, script, toldIn, wait } from '../support/async-tools.js';
import { bash, message, ofType, text, typesOf } from '../support/conversation.js';
import { image, png } from '../support/media.js';
import { lastTold } from '../support/team.js';

const { cuttle, converse, started } = useAsyncTools();

describe('a script', () => {
  test('makes calls with their usual events, and the model sees only what it reports', async () => {
    const source = `const one = await tools.bash({command: 'echo $((6 * 7))'});
      console.log('got', {one});
      const failed = await tools.read({file_path: '/none'}).catch((error) => error instanceof Error);
      return [Number(one) + 1, failed];`;
    const conversation = await converse(opening(script(source), wait()));
    const events = await conversation.turn('Go.');
    expect(typesOf(events).filter((type) => /tool|status_idle/.test(type))).toEqual([
      ...['agent.tool_use', 'agent.tool_result', 'agent.tool_use', 'agent.tool_result'],
      ...['session.thread_status_idle', 'session.status_idle'],
    ]);
    expect(saidIn(events)).toContain('It printed:\ngot {"one":"42"}\nIt returned:\n[43,true]');
    expect(conversation.requests().map(({ messages }) => messages.length)).toEqual([1, 3]);
  });

  test('takes answers in any order, waits for an approval only where it is needed, and wakes the model', async () => {
    const source = `const order = [];
      const note = (call) => call.then((text) => order.push(text), (error) => order.push(error.message));
      await Promise.all([tools.bash({command: 'echo ran'}), tools.ask({what: 'a'}), tools.ask({what: 'b'})].map(note));
      return order;`;
    const conversation = await converse(opening(script(source)), askingFor('bash'));
    const events = await conversation.turn('Go.');
    const [[command], [a, b]] = [ofType(events, 'agent.tool_use'), asksIn(events)];
    expect(stopOf(events)).toEqual(waitingOn(command, a, b));
    const picture = image(png(2, 2));
    expect(stopOf(await reply(conversation, answer(b, [...text('B'), picture])))).toEqual(
      waitingOn(command, a),
    );
    expect(saidIn(await conversation.turn('Hello?'))).toBe('Hello?');
    expect(stopOf(await reply(conversation, allow(command)))).toEqual(waitingOn(a));
    const last = await reply(conversation, answer(a, 'No A.', { is_error: true }));
    expect(saidIn(last)).toContain('["B","ran","No A."]');
    expect(conversation.requests().at(-1).messages.at(-1).content).toContainEqual(picture);
    expectEachToExtendTheLast(conversation.requests());
  });

  test.each([
    ['does not parse', 'return 1 +', /has failed.*SyntaxError/s],
    ['throws', '\nawait tools.nothing({})', /has failed.*TypeError.*line 2.*tools are: .*bash.*ask/s],
    ['is between fences', '```js\nreturn "fine"\n```', /has finished.*fine/s],
    ['gives a tool no object', 'await tools.bash("ls")', /has failed.*not a valid JSON object/s],
    ['returns half a character', 'return "\\ud800\\0"', /has finished/],
    [
      'shows what JSON cannot',
      `const [{reason}] = await Promise.allSettled([Promise.reject(new RangeError('far'))]);
      console.debug(reason, 7n);
      return {reason, set: new Set([1]), map: new Map([['a', 2]])};`,
      /RangeError: far 7\n.*\{"reason":"RangeError: far","set":\[1\],"map":\[\["a",2\]\]\}/s,
    ],
    [
      'fails halfway',
      'await tools.bash({command: "true"}); tools.bash({command: "true"}); throw new Error("no")',
      /1 of its calls had ended.*1 of its calls were still open.*do not make them again/s,
    ],
    [
      'does not await its own function',
      'async function main() { await tools.bash({command: "true"}); console.log("end") }\nmain()',
      /has finished.*It printed:\nend/s,
    ],
    ['forgets to await', 'tools.bash({command: "echo late; false"})', /script_\d+ has failed.*Error: late/s],
    [
      'fails before a long result comes',
      'tools.bash({command: "seq 100000"}); throw 1',
      /bash .* has finished.*\n1\n2\n.{29000,30000}\n100000\n/s,
    ],
  ])('that %s is explained to the model', async (_, source, told) => {
    const conversation = await converse(opening(script(source), wait()));
    expect(stopOf(await conversation.turn('Go.')).type).toBe('end_turn');
    expect(toldIn(conversation)).toMatch(told);
  });

  test("has at most 64 calls open, and the SDK's tool runner serves each once", async () => {
    const source = `const all = await Promise.all(Array.from({length: 70}, (_, what) => tools.ask({what})));
      return all.reduce((sum, text) => sum + Number(text), 0);`;
    const conversation = await converse(opening(script(source), wait()));
    expect(stopOf(await conversation.turn('Go.')).event_ids).toHaveLength(64);
    const served = [];
    const run = ({ what }) => served.push(what) && `${what}`;
    const tools = [betaTool({ name: 'ask', description: 'Asks.', inputSchema: { type: 'object' }, run })];
    let answered = 0;
    for await (const _ of cuttle.beta.sessions.events.toolRunner(conversation.id, {
      tools,
      maxConcurrentCalls: 8,
    }))
      if (++answered === 70) break;
    expect(saidIn(await conversation.until('agent.message'))).toContain('It returned:\n2415');
    expect(served).toHaveLength(70);
  });

  test('that fails with calls open costs one request for all of those, and loses none of their results', async () => {
    const source = 'await Promise.all([1, 2, 3, 4].map((what) => tools.ask({what})))';
    const conversation = await converse(opening(script(source), wait()));
    const [first, ...rest] = asksIn(await conversation.turn('Go.'));
    await reply(conversation, answer(first, 'No.', { is_error: true }));
    for (const call of rest) await reply(conversation, answer(call, `Got ${call.input.what}.`));
    expect(toldIn(conversation)).toMatch(/3 of its calls were still open.*Got 2\..*Got 3\..*Got 4\./s);
    expect(conversation.requests()).toHaveLength(3);
  });

  test('shows the model the last 20 images of its calls, and says how many there were', async () => {
    const conversation = await converse(opening(script('await tools.ask({}); await tools.ask({})'), wait()));
    const pictures = Array.from({ length: 22 }, (_, index) => image(png(index + 1, 1)));
    const [first] = asksIn(await conversation.turn('Go.'));
    const [second] = asksIn(await reply(conversation, answer(first, pictures.slice(0, 21))));
    await reply(conversation, answer(second, pictures.slice(21)));
    const { content } = conversation.requests().at(-1).messages.at(-1).content[1];
    expect(content.filter(({ type }) => type === 'image')).toEqual(pictures.slice(2));
    expect(JSON.stringify(content)).toContain('gave 22 images');
  });

  test('is ended by an interrupt, with its running command and its open call', async () => {
    const source = `console.log('Begun.');
      await Promise.allSettled([tools.bash({command: 'sleep 600'}), tools.ask({})]);
      await tools.bash({command: 'echo never'});`;
    const conversation = await converse(opening(script(source), wait()));
    await conversation.send(message('Go.'));
    await started(conversation);
    const events = await reply(conversation, { type: 'user.interrupt' });
    expect(stopOf(events).type).toBe('end_turn');
    expect(events.filter(({ is_error }) => is_error)).toHaveLength(2);
    const next = await conversation.turn('What happened?');
    expect(saidIn(next)).toMatch(
      /has failed.*interrupted.*had made 2 calls\. It printed:\nBegun\..*What happened\?$/s,
    );
    expect(ofType(next, 'agent.tool_use')).toEqual([]);
  });

  test('can be stopped by the model, and then its queued command never runs', async () => {
    const source = `console.log('Begun.'); await Promise.allSettled([
      tools.bash({command: 'sleep 600'}), tools.bash({command: 'touch /workspace/ran'}), tools.ask({})]);`;
    const conversation = await converse((request) => {
      if (lastTold(request) !== 'Stop it.') return opening(script(source))(request);
      const [task] = /script_\d+/.exec(JSON.stringify(request.messages));
      return { calls: [{ name: 'stop_task', input: { task } }, bash('ls /workspace/ran')] };
    });
    await conversation.send(message('Go.'));
    await started(conversation);
    expect(stopOf(await conversation.turn('Stop it.')).type).toBe('end_turn');
    expect(toldIn(conversation)).toMatch(
      /Stopped\..*No such file.*You stopped this task.*It printed:\nBegun\./s,
    );
  });

  test('holds back the grading of an outcome', async () => {
    const verdict = { name: 'report_outcome', input: { result: 'satisfied', explanation: 'Good.' } };
    const offered = [];
    cuttle.scripts.set(
      '',
      ({ tools }) => offered.push(...tools.map(({ name }) => name)) && { calls: [verdict] },
    );
    const conversation = await converse(opening(script('return tools.ask({})')));
    const rubric = { type: 'text', content: 'It is good.' };
    const events = await reply(conversation, { type: 'user.define_outcome', description: 'Do it.', rubric });
    expect(typesOf(events)).not.toContain('span.outcome_evaluation_start');
    const rest = await reply(conversation, answer(asksIn(events)[0], 'Here.'));
    expect(ofType(rest, 'span.outcome_evaluation_end')).toMatchObject([{ result: 'satisfied' }]);
    expect(offered).not.toContain('run_script');
  });

  test('pauses at the budget, once its running command has finished, and goes on when that is raised', async () => {
    const limit = (amount) => ({ budget: { type: 'limit', max_list_cost: { amount, currency: 'USD' } } });
    const usage = { input_tokens: 0, output_tokens: 20_000 };
    const source = `const first = await tools.bash({command: 'sleep 1; echo whole'}); return first + await tools.ask({})`;
    const conversation = await converse(
      async (request) => {
        if (request.messages.length !== 3) return opening(script(source))(request);
        await started(conversation);
        return { calls: [{ name: 'stop_task', input: { task: 'none' } }], usage };
      },
      {},
      limit('10'),
    );
    const events = await conversation.turn('Go.');
    expect(ofType(events, 'agent.tool_result')).toMatchObject([{ content: text('whole') }]);
    await cuttle.beta.sessions.update(conversation.id, limit('100'));
    const [call] = asksIn([...events, ...(await conversation.until())]);
    expect(saidIn(await reply(conversation, answer(call, 'again')))).toContain('wholeagain');
  });
});

describe("a script's call", () => {
  async function reportOf(source) {
    const conversation = await converse(opening(script(source), wait()));
    return saidIn(await conversation.turn('Go.'));
  }
  const HELPERS = `const sh = (command) => tools.bash({command});
    const count = (text) => text.split('\\n').length;
    const why = (call) => call.then(() => 'no error', ({message}) => message);`;

  test('gives the whole result, plain', async () => {
    const report = await reportOf(`${HELPERS}
      const printed = await sh('seq 100000 | tee n; mkdir d; cd d; touch $(seq 500); printf %05000d 7 > ../wide; echo careful >&2');
      const job = await tools.bash({command: 'seq 50000', run_in_background: true, wait_ms: 60000});
      return {
        bash: count(printed),
        job: count(job),
        read: await tools.read({file_path: 'n'}) === printed + '\\n',
        range: await tools.read({file_path: 'n', view_range: [2, 0]}) === printed.slice(2),
        glob: count(await tools.glob({pattern: 'd/*'})),
        grep: count(await tools.grep({pattern: '7$', path: 'n'})),
        limited: count(await tools.grep({pattern: '7$', path: 'n', limit: 3})),
        wide: (await tools.grep({pattern: '7', path: 'wide'})).length - '/workspace/wide:1:'.length,
        raw: [await sh("printf 'a\\\\rb'"), await sh("echo '(no output)'")],
        nothing: [await sh('true'), await tools.read({file_path: 'd/1'}), await tools.glob({pattern: 'x/*'}), await tools.grep({pattern: 'x'})],
      };`);
    expect(JSON.parse(/It returned:\n(.*)/.exec(report)[1])).toEqual({
      ...{
        bash: 100_000,
        job: 50_001,
        read: true,
        range: true,
        glob: 500,
        grep: 10_000,
        limited: 3,
        wide: 5000,
      },
      raw: ['a\rb', '(no output)'],
      nothing: ['', '', '', ''],
    });
    expect(report).toContain('Its calls also said:\ncareful');
  });

  test('throws if the whole cannot be had, and says what to do', async () => {
    const report = await reportOf(`${HELPERS}
      for (const call of [
        sh('seq 300000 | tee n'),
        tools.read({file_path: 'n'}),
        tools.read({file_path: 'n', view_range: [2, 0]}),
        tools.grep({pattern: '.', path: 'n'}),
        sh("printf '\\\\377'"),
      ].map(why)) console.log(await call);
      return tools.read({file_path: 'n', view_range: [299999, 0]});`);
    expect(report.split('\n').slice(3, 11)).toEqual([
      expect.stringMatching(/1988895 bytes.*at most 1 MB.*The whole output is in \/tmp/),
      expect.stringMatching(/^read.*at most 1 MB.*view_range/),
      expect.stringMatching(/^read.*at most 1 MB.*view_range/),
      expect.stringMatching(/^grep.*at most 1 MB.*Narrow/),
      expect.stringMatching(/not UTF-8.*base64/),
      ...['It returned:', '299999', '300000'],
    ]);
  });
});
