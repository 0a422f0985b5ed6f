import { describe, expect, test } from 'vitest';
import { all, bash, forever, ofType, text, typesOf } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { ASK, childrenIn, delegate, lastTold, reportsIn, team } from '../support/team.js';

const cuttle = useDeployment();
const outcome = (more = {}) => ({
  type: 'user.define_outcome',
  description: 'Write it.',
  rubric: { type: 'text', content: 'It is good.' },
  ...more,
});
const verdict = (result, explanation = 'Because.') => ({
  name: 'report_outcome',
  input: { result, explanation },
});
const resultsIn = (events) =>
  ofType(events, 'span.outcome_evaluation_end').map(({ iteration, result }) => `${iteration} ${result}`);

/** Graders and advisors have instructions of Cuttle's, and so play the script of no agent. */
function aide(script) {
  const requests = [];
  cuttle.scripts.set('', (request) => requests.push(request) && script(request));
  return requests;
}

async function graded(script, more = {}) {
  const conversation = await cuttle.converse(script);
  const [echo] = await conversation.send(outcome(more));
  return { conversation, echo, events: await conversation.until() };
}

describe('an outcome', () => {
  test('is graded on a copy of the real files, and revised until it is met', async () => {
    const requests = aide((request) => {
      if (request.messages.length === 1)
        return { calls: [bash('cat /mnt/session/outputs/f; rm /mnt/session/outputs/f')] };
      const found = lastTold(request).trim();
      return {
        calls: [
          verdict(found === 'draft\nfinal' ? 'satisfied' : 'needs_revision', `Found ${found}.`),
          verdict('failed'),
        ],
      };
    });
    const write = (word) => [
      { calls: [bash(`echo ${word} >> /mnt/session/outputs/f`)] },
      { text: 'Written.' },
    ];
    const { conversation, echo, events } = await graded([...write('draft'), ...write('final')]);
    expect(echo).toMatchObject({ outcome_id: expect.stringMatching(/^outc_/), max_iterations: 3 });
    expect(resultsIn(events)).toEqual(['0 needs_revision', '1 satisfied']);
    expect(lastTold(conversation.requests()[2])).toContain('Found draft.');
    expect(requests.map(({ messages }) => messages.length)).toEqual([1, 3, 1, 3]);
    expect(requests[0].tools.map(({ name }) => name)).toEqual([
      'bash',
      'read',
      'glob',
      'grep',
      'web_fetch',
      'report_outcome',
    ]);
    expect([
      ofType(events, 'agent.tool_use').length,
      ofType(events, 'session.thread_status_idle').length,
    ]).toEqual([2, 1]);
    expect(ofType(events, 'span.outcome_evaluation_end')[0].usage.output_tokens).toBeGreaterThan(0);
    expect((await conversation.retrieve()).outcome_evaluations).toMatchObject([
      { outcome_id: echo.outcome_id, result: 'satisfied', iteration: 1, completed_at: expect.any(String) },
    ]);
    expect(await all(cuttle.beta.sessions.threads.list(conversation.id))).toHaveLength(1);
    if (cuttle.server) await expect.poll(() => cuttle.server.usedSandboxes()).toHaveLength(1);
  });

  test.each([{ enabled: false }, ...['always_ask', 'auto'].map((type) => ({ permission_policy: { type } }))])(
    'gives its grader neither a shell nor the web if the agent has them with %j',
    async (config) => {
      const requests = aide(() => ({ calls: [verdict('satisfied')] }));
      const configs = ['bash', 'web_fetch', 'web_search'].map((name) => ({ name, ...config }));
      const tools = [{ type: 'agent_toolset_20260401', configs }];
      const conversation = await cuttle.converse([], { tools });
      await conversation.send(outcome());
      await conversation.until();
      expect(requests[0].tools.map(({ name }) => name)).toEqual(['read', 'glob', 'grep', 'report_outcome']);
    },
  );

  test('that is never met ends with one ungraded turn', async () => {
    aide(() => ({ calls: [verdict('needs_revision')] }));
    const { conversation, events } = await graded([], { max_iterations: 2 });
    expect([resultsIn(events), conversation.requests().length]).toEqual([
      ['0 needs_revision', '1 max_iterations_reached'],
      3,
    ]);
  });

  test.each([
    ['only talks', { text: 'Satisfied!' }],
    ['fails', { error: { status: 402 } }],
    ['refuses', { stopReason: 'refusal' }],
  ])('whose grader %s is not satisfied', async (_, step) => {
    aide(() => step);
    const { events } = await graded([]);
    expect(ofType(events, 'span.outcome_evaluation_end')).toMatchObject([
      { result: 'failed', explanation: expect.stringContaining('no verdict') },
    ]);
  });

  test('is the only active one, until an interrupt ends it', async () => {
    const requests = aide(forever);
    const conversation = await cuttle.converse([], {}, { initial_events: [outcome()] });
    await expect.poll(() => requests).toHaveLength(1);
    expect(await conversation.retrieve()).toMatchObject({
      status: 'running',
      outcome_evaluations: [{ result: 'evaluating' }],
    });
    await expectRefusal(conversation.send(outcome()), 400, 'still active');
    await conversation.send({ type: 'user.interrupt' });
    expect(resultsIn(await conversation.until())).toEqual(['0 interrupted']);
    aide(() => ({ calls: [verdict('satisfied')] }));
    await conversation.send(outcome());
    expect(resultsIn(await conversation.until())).toEqual(['0 satisfied']);
  });

  test.each([
    ['interrupted at work', forever, ['0 satisfied']],
    ['interrupted while it waits', [{ calls: [{ name: 'ask', input: {} }] }], ['0 satisfied']],
    ['archived while it waits', [{ calls: [{ name: 'ask', input: {} }] }], ['0 satisfied']],
    ['interrupted with its session', [{ calls: [{ name: 'ask', input: {} }] }], ['0 interrupted']],
  ])('ends when its last child is %s', async (how, script, results) => {
    aide(() => ({ calls: [verdict('satisfied')] }));
    const child = await cuttle.agent(script, { name: 'child', tools: [ASK] });
    const { conversation, session_id, plan, threads } = await team(cuttle, [child]);
    plan(delegate('child'));
    await conversation.send(outcome());
    const events = await conversation.until(script === forever ? 'session.thread_status_idle' : undefined);
    const [id] = childrenIn(events);
    expect((await threads())[0].status).toBe('idle');
    if (how.startsWith('archived')) await cuttle.beta.sessions.threads.archive(id, { session_id });
    else
      await conversation.send({
        type: 'user.interrupt',
        ...(!how.endsWith('session') && { session_thread_id: id }),
      });
    expect(resultsIn(await conversation.until())).toEqual(results);
  });

  test('that is interrupted before its grading has no start', async () => {
    const conversation = await cuttle.converse(forever);
    await conversation.send(outcome());
    await conversation.send({ type: 'user.interrupt' });
    expect(ofType(await conversation.until(), 'span.outcome_evaluation_end')).toMatchObject([
      { result: 'interrupted', outcome_evaluation_start_id: '' },
    ]);
  });
});

describe('the advisor', () => {
  const advised = () => team(cuttle, [{ type: 'advisor', model: 'claude-opus-5-5' }]);

  test('reads the history on a thread of its own, and its advice is the result of the call', async () => {
    const requests = aide(() => ({ text: 'Go left.' }));
    const { conversation, lead, threads } = await advised();
    const events = await lead({ name: 'advisor', input: { question: 'Which way?' } });
    const [, advisor] = await threads();
    expect(typesOf(events.filter((event) => JSON.stringify(event).includes(advisor.id)))).toEqual([
      'session.thread_created',
      'session.thread_status_running',
      'agent.thread_message_received',
      'session.thread_status_idle',
      'session.thread_status_terminated',
    ]);
    expect(advisor).toMatchObject({
      agent: { type: 'advisor', model: 'claude-opus-5-5' },
      status: 'terminated',
    });
    expect([requests[0].model, requests[0].tools ?? []]).toEqual(['claude-opus-5-5', []]);
    expect(lastTold(requests[0])).toMatch(/Go\..*Which way/s);
    expect(conversation.requests()[1].messages.at(-1).content).toMatchObject([
      { type: 'tool_result', content: text('Go left.') },
    ]);
  });

  test('can fail without failing the turn', async () => {
    aide(() => ({ error: { status: 402 } }));
    const { lead, results } = await advised();
    const events = await lead({ name: 'advisor' });
    expect([reportsIn(events), events.at(-1).stop_reason.type]).toEqual([[], 'end_turn']);
    expect(await results()).toEqual([expect.stringContaining('Go on without it')]);
  });
});
