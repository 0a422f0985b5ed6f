import { expect, test } from 'vitest';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { parts, skillMd } from '../support/skills.js';

const cuttle = useDeployment();

test.each(['   ', '\u00a0\u200b\u3000'])(
  'no resource can be named %j, which shows as nothing',
  async (name) => {
    const { id: agent } = await cuttle.agent();
    const { id: environment_id } = await cuttle.beta.environments.create({
      name: ' padded ',
      config: { type: 'self_hosted' },
    });
    const bodies = {
      agents: { name, model: 'scripted' },
      [`agents/${agent}`]: { name },
      environments: { name },
      [`environments/${environment_id}`]: { name },
      [`environments/${environment_id}/keys`]: { name },
      deployments: { name, agent, environment_id },
      memory_stores: { name },
      vaults: { display_name: name },
      workspaces: { name },
      api_keys: { name },
    };
    for (const [path, body] of Object.entries(bodies))
      await expectRefusal(
        cuttle.client.post(`/v1/${path}`, { body }),
        400,
        'name: Must have more than spaces',
      );

    const skill = await cuttle.beta.skills.create({
      ...parts({ 'SKILL.md': skillMd() }),
      display_name: name,
    });
    expect(skill.display_name).toBe('notes');
  },
);
