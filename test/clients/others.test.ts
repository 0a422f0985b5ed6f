import { ManagedAgentsAgent } from '@ag-ui/claude-managed-agents';
import { expect, test } from 'vitest';
import { bash, typesOf } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { lastTold } from '../support/team.js';

const cuttle = useDeployment();

test("AG-UI's adapter streams text, and runs the server's, its own and the frontend's tools", async () => {
  const steps = [
    { thinking: 'Hm.', calls: [bash('echo sandbox'), { name: 'weather' }] },
    { calls: [{ name: 'confirm' }] },
  ];
  const { id, requests } = await cuttle.agent([...steps, { text: ['All ', 'done.'] }]);
  const tool = (name) => ({ name, description: 'A tool.', parameters: { type: 'object', properties: {} } });
  const agent = new ManagedAgentsAgent({
    client: cuttle.client,
    managedAgentId: id,
    environmentId: (await cuttle.beta.environments.create({ name: 'ag-ui' })).id,
    backendTools: [{ ...tool('weather'), handler: () => 'sunny' }],
  });
  const run = async (newMessage) => {
    const events = [];
    agent.addMessage(newMessage);
    await agent.runAgent({ tools: [tool('confirm')] }, { onEvent: ({ event }) => void events.push(event) });
    expect(typesOf(events).at(-1)).toBe('RUN_FINISHED');
    return events;
  };

  const { toolCallId } = (await run({ id: '1', role: 'user', content: 'Go.' })).find(
    ({ toolCallName }) => toolCallName === 'confirm',
  );
  const events = await run({ id: '2', role: 'tool', toolCallId, content: 'confirmed' });
  expect(
    events
      .filter(({ type }) => type === 'TEXT_MESSAGE_CONTENT')
      .map(({ delta }) => delta)
      .join(''),
  ).toBe('All done.');
  expect(requests().slice(1).map(lastTold)).toEqual([expect.stringMatching(/sandbox\s+sunny/), 'confirmed']);
});
