import { expect, test } from 'vitest';
import { MODEL } from '../support/client.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';

const cuttle = useDeployment();
const agent = (params = {}) => cuttle.beta.agents.create({ name: 'a', model: MODEL, ...params });
const coordinator = (...agents) => ({ multiagent: { type: 'coordinator', agents } });
const switches = (params = {}) => ({ multiagent: { type: 'multiagent_20261001', ...params } });
const [ON, OFF] = [{ type: 'enabled' }, { type: 'disabled' }];
const ADVISOR = { type: 'advisor', model: 'claude-opus-5-5' };

test('a roster pins its members, follows the agent itself, and is expanded in a session', async () => {
  const { agents, sessions, environments } = cuttle.beta;
  const member = await agent({ name: 'member', system: 'First.' });
  const lead = await agent(coordinator(ADVISOR, member.id, { type: 'self' }));
  await agents.update(member.id, { system: 'Second.' });
  expect(await agents.update(lead.id, { name: 'a' })).toEqual(lead);
  expect((await agents.update(lead.id, { system: 'New.' })).multiagent.agents).toEqual([
    { type: 'agent', id: member.id, version: 1 },
    { type: 'agent', id: lead.id, version: 2 },
    ADVISOR,
  ]);

  const { id: environment_id } = await environments.create({ name: 'e' });
  const start = () =>
    sessions.create({ agent: { type: 'agent_with_overrides', id: lead.id, system: 'Own.' }, environment_id });
  expect((await start()).agent.multiagent.agents).toMatchObject([
    { system: 'First.' },
    { system: 'Own.' },
    ADVISOR,
  ]);
  await agents.archive(member.id);
  await expectRefusal(start(), 400, `${member.id} is archived`);
});

test('a roster that cannot work is refused', async () => {
  const [member, nested, abroad] = [
    await agent(),
    await agent(switches()),
    await agent({ model: { id: MODEL, inference_geo: 'us' } }),
  ];
  const cases = [
    [coordinator(), /^multiagent\.agents/],
    [coordinator('agent_missing'), 'No agent'],
    [coordinator(member.id, member.id), 'twice'],
    [coordinator(nested.id), 'one level deep'],
    [coordinator(abroad.id), 'inference_geo'],
    [coordinator(ADVISOR, ADVISOR), 'at most one advisor'],
    [coordinator({ type: 'advisor', model: 'claude-haiku-4-5' }), 'at least as capable'],
    [switches({ subagents: { ...ON, inline_agents: OFF } }), 'cannot be empty'],
    [switches({ workflows: { ...ON, inline_agents: OFF } }), /workflows.*cannot be empty/],
    [switches({ workflows: { ...ON, predefined_agents: [abroad.id] } }), 'inference_geo'],
  ];
  for (const [params, message] of cases) await expectRefusal(agent(params), 400, message);
});

test('switches are merged level by level, and workflows are on by default', async () => {
  const [member, { id, multiagent }] = [await agent(), await agent(switches())];
  const usual = { ...ON, inline_agents: ON, predefined_agents: [] };
  expect(multiagent).toEqual({
    type: 'multiagent_20261001',
    advisor: OFF,
    workflows: usual,
    subagents: usual,
  });
  const update = async (params) => (await cuttle.beta.agents.update(id, switches(params))).multiagent;
  await update({ subagents: { ...ON, predefined_agents: [member.id] }, advisor: { ...ON, model: MODEL } });
  expect((await update({ workflows: OFF })).workflows).toEqual(OFF);
  expect(await update({ subagents: { ...ON, inline_agents: OFF } })).toMatchObject({
    advisor: { model: MODEL },
    workflows: OFF,
    subagents: { inline_agents: OFF, predefined_agents: [{ id: member.id }] },
  });
  expect(await update({ subagents: null, advisor: null, workflows: null })).toEqual(multiagent);
});

test("a member's MCP host and price count for the session", async () => {
  const mcp = {
    mcp_servers: [{ type: 'url', name: 's', url: 'https://mcp.example.test/' }],
    tools: [{ type: 'mcp_toolset', mcp_server_name: 's' }],
  };
  const roster = coordinator((await agent({ ...mcp, model: 'homemade' })).id);
  await expectRefusal(
    cuttle.converse([], roster, { networking: { type: 'limited' } }),
    400,
    'mcp.example.test',
  );
  const budget = { type: 'limit', max_list_cost: { amount: '5', currency: 'USD' } };
  await expectRefusal(cuttle.converse([], roster, { budget }), 400, 'no price for "homemade"');
});
