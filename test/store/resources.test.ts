// Versions, pages and workspaces of what users save.

import { expect, test } from 'vitest';
import { Agents } from '../../src/catalog/agents.js';
import { Environments } from '../../src/catalog/environments.js';
import { forEachDatabase } from '../support/databases.js';

forEachDatabase((store) => {
  test('resources are versioned and paged, and no workspace sees those of another', async () => {
    const { database, workspaceId } = store;
    const [agents, environments] = [new Agents(database, [{ name: 'native' }]), new Environments(database)];
    const { id } = await agents.create({ workspaceId }, { name: 'nul \0', model: { id: 'scripted' } });
    await Promise.all(['a', 'b', 'c'].map((name) => agents.update({ workspaceId }, id, { name })));
    const first = await agents.listVersions(workspaceId, id, { limit: 3 });
    const second = await agents.listVersions(workspaceId, id, { limit: 3, page: first.next_page });
    expect([...first.data, ...second.data].map(({ version }) => version)).toEqual([4, 3, 2, 1]);

    const environment = await environments.create({ workspaceId }, { name: 'e' });
    const session = await store.create();
    const stranger = 'wrkspc_01other';
    expect((await agents.list(stranger, { limit: 9 })).data).toEqual([]);
    for (const attempt of [
      () => agents.get(stranger, id, 1),
      () => environments.delete(stranger, environment.id),
      () => store.log.getSession(session, { workspaceId: stranger }),
      () => store.log.delete(session, { workspaceId: stranger }),
      () =>
        store.log.until(
          session,
          { workspaceId: stranger },
          new AbortController().signal,
          async (head) => head,
        ),
      () => store.log.getHead(session, { workspaceId: undefined }),
    ]) {
      await expect(attempt()).rejects.toMatchObject({ status: 404 });
    }
  });
});
