import { describe, expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';

describe('an update with a precondition', () => {
  const cuttle = useDeployment();
  const post = (path: string, body: object) => cuttle.raw('POST', path, { body: JSON.stringify(body) });
  const made = async (path: string, body: object) => `${path}/${(await post(path, body)).body.id}`;

  const KINDS = {
    environment: ['name', () => made('/v1/environments', { name: 'first' })],
    vault: ['display_name', () => made('/v1/vaults', { display_name: 'first' })],
    'memory store': ['name', () => made('/v1/memory_stores', { name: 'first' })],
    endpoint: [
      'description',
      () =>
        made('/v1/webhook_endpoints', { url: 'https://hooks.invalid/', event_types: ['deployment.paused'] }),
    ],
    credential: [
      'display_name',
      async () =>
        made(`/v1/vaults/${(await cuttle.vault()).id}/credentials`, {
          auth: { type: 'static_bearer', mcp_server_url: 'https://mcp.invalid/', token: 'dummy' },
        }),
    ],
    deployment: [
      'name',
      async () =>
        made('/v1/deployments', {
          name: 'first',
          agent: (await cuttle.agent()).id,
          environment_id: (await post('/v1/environments', { name: 'plain' })).body.id,
          initial_events: [{ type: 'user.message', content: [{ type: 'text', text: 'Go.' }] }],
        }),
    ],
  };

  test.each(Object.entries(KINDS))(
    'of those sent at once to one %s, only one is saved',
    async (_, [field, make]) => {
      const path = await make();
      const precondition = {
        type: 'updated_at',
        updated_at: (await cuttle.raw('GET', path)).body.updated_at,
      };
      const answers = await Promise.all(
        ['a', 'b', 'c'].map((name) => post(path, { [field]: name, precondition })),
      );
      expect(answers.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
      expect(answers.find(({ status }) => status === 409).body.error.details.error_code).toBe(
        'precondition_failed',
      );
      expect((await cuttle.raw('GET', path)).body).toEqual(answers.find(({ status }) => status === 200).body);
      expect((await post(path, { [field]: 'with none' })).body[field]).toBe('with none');
      if (path.includes('webhook')) await cuttle.raw('DELETE', path);
    },
  );
});
