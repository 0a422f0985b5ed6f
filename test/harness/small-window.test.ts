// The vendors' harnesses on the windows that local models are served with.

import { expect, test } from 'vitest';
import { bash, ofType } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { PI_ENV, skipPi } from '../support/pi.js';

const models = { tiny: { window: 1024 }, small: { window: 32_768 } };
const cuttle = useDeployment({ nodes: null, env: PI_ENV, config: { models } });

const OVERFLOW = { error: { status: 400, message: 'prompt is too long: 4000 tokens > 1024 maximum' } };
/** A request for a summary has no tools, and so it fits. */
const script = ({ tools }) => (tools?.length ? OVERFLOW : { text: 'The notes.' });

test.for(['claude-code', 'codex', 'pi'])(
  '%s ends each turn with an error if its prompt cannot fit',
  async (harness, { skip }) => {
    skip(harness === 'pi' && skipPi);
    cuttle.scripts.set('', script);
    const conversation = await cuttle.converse(script, {
      model: 'tiny',
      metadata: { 'cuttle.harness': harness },
    });
    for (const prompt of ['Go.', 'Again.']) {
      const events = await conversation.turn(prompt);
      expect(ofType(events, 'session.error')).toMatchObject([
        { error: { type: 'compaction_limit_reached_error', message: expect.stringContaining('1024') } },
      ]);
      expect(ofType(events, 'agent.thread_context_compacted').length).toBeLessThanOrEqual(2);
    }
  },
);

test.for([
  { used: 23_000, summaries: 0 },
  { used: 26_000, summaries: 1 },
])('Claude Code summarises only when a quarter is left: %j', async ({ used, summaries }) => {
  const steps = [
    { calls: [bash('seq 500')] },
    { calls: [bash('true')], usage: { input_tokens: used } },
    { text: 'Done.' },
  ];
  const conversation = await cuttle.converse(
    ({ messages }) =>
      JSON.stringify(messages.at(-1)).includes('<summary>')
        ? { text: '<summary>The notes.</summary>' }
        : steps.shift(),
    { model: 'small', metadata: { 'cuttle.harness': 'claude-code' } },
  );
  const events = await conversation.turn('Go.');
  expect(ofType(events, 'agent.message')).toMatchObject([{ content: [{ text: 'Done.' }] }]);
  expect(ofType(events, 'agent.thread_context_compacted')).toHaveLength(summaries);
});
