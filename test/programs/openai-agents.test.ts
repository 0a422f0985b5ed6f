import { resolve } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { harnessSuite } from '../../src/testing/index.js';
import { bash, ofType, text } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { skipPostgres, startPostgres } from '../support/postgres.js';

const command = [process.execPath, resolve('examples/harnesses/openai-agents.mjs')];

async function ownPostgres() {
  const { url, stop } = await startPostgres();
  onTestFinished(stop);
  return url;
}

test.each(
  harnessSuite({
    harness: 'openai-agents',
    command,
    newDatabase: skipPostgres ? undefined : ownPostgres,
  }),
)('the example on the OpenAI Agents SDK: $name', ({ run }) => run());

describe('in a later turn', () => {
  const cuttle = useDeployment({ config: { harnesses: { agents: { command } } } });

  test('the example shows the model what was said and run before', async () => {
    const script = [{ thinking: 'Hm.', calls: [bash('echo $((6 * 7))')] }, { text: 'It is 42.' }];
    const conversation = await cuttle.converse(script, { metadata: { 'cuttle.harness': 'agents' } });
    await conversation.turn('Work it out.');
    expect(ofType(await conversation.turn('Thanks.'), 'session.error')).toEqual([]);
    const [, second, third] = conversation.requests();
    expect(second.messages[1].content[0]).toMatchObject({ thinking: 'Hm.' });
    expect(third.messages.map(({ content }) => content)).toMatchObject([
      text('Work it out.'),
      [{ type: 'tool_use', name: 'bash' }],
      [{ type: 'tool_result', content: [{ text: expect.stringContaining('42') }] }],
      text('It is 42.'),
      text('Thanks.'),
    ]);
  });
});
