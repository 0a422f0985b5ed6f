import { expect, test } from 'vitest';
import { clientFor } from '../support/client.js';
import { Conversation, message } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';

const cuttle = useDeployment();

test('the log names who sent each input, and no event that an SDK gets does', async () => {
  const { id } = await cuttle.converse();
  const key = await cuttle.newKey({ name: 'reviewer' });
  const client = clientFor(cuttle.url, key.key);
  const conversation = await new Conversation(client, id).open();
  const streamed = await conversation.turn('Hello.');
  const events = [{ type: 'user.interrupt' }, message('Again.')];
  const sent = await client.beta.sessions.events.send(id, { events });
  const listed = await conversation.history();
  await conversation.close();

  const query = { types: ['user.message', 'user.interrupt'] };
  const actor = { type: 'api_key', id: key.id, name: 'reviewer' };
  expect((await client.get(`/v1/sessions/${id}/log`, { query })).data).toMatchObject([
    { type: 'user.message', actor },
    { type: 'user.interrupt', actor },
    { type: 'user.message', actor },
  ]);
  expect(JSON.stringify([streamed, sent, listed])).not.toContain('actor');
});
