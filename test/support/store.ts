import { defaultWorkspace } from '../../src/catalog/workspaces.js';
import { Feed } from '../../src/session/log/feed.js';
import { SessionLog } from '../../src/session/log/log.js';
import type { Database } from '../../src/store/database.js';
import { newId } from '../../src/wire/ids.js';
import { toolsParams } from '../../src/wire/tools.js';

export function heldHand(name = 'main') {
  const packages = { apt: [], cargo: [], gem: [], go: [], npm: [], pip: [] };
  const config = { type: 'cloud', networking: { type: 'unrestricted' }, packages };
  const recipe = {
    environmentId: 'env_01test',
    description: 'test',
    config,
    vaultIds: [],
    resources: [],
    mcpHosts: [],
  };
  return { name, id: newId('hand'), recipe };
}

export function definition(tools = []) {
  const model = { id: 'claude-sonnet-5-5' };
  return {
    agent: {
      id: 'agent_01test',
      version: 1,
      name: 'tester',
      system: null,
      model,
      mcp_servers: [],
      skills: [],
      tools: toolsParams.parse(tools),
    },
    agentMetadata: {},
    rosterMetadata: {},
    vaultIds: [],
    hands: [heldHand()],
    budget: null,
    primaryThreadId: newId('sthr'),
    title: null,
    metadata: {},
  };
}

export async function logOn(database: Database) {
  const feed = new Feed();
  const log = new SessionLog(database, feed);
  const workspaceId = await defaultWorkspace(database);
  const create = async (more = {}) =>
    (await log.create({ workspaceId, definition: definition(), ...more }, () => {})).head.id;
  return { database, feed, log, workspaceId, create };
}
