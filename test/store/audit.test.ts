import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { Audit } from '../../src/catalog/audit.js';
import { audit as migration } from '../../src/store/migrations/002/audit.js';
import { runStatements } from '../../src/store/migrations/statements.js';
import { forEachDatabase } from '../support/databases.js';

forEachDatabase((store, _, name) => {
  test.runIf(name === 'sqlite').for(['actor_id', 'action', 'resource_id', 'session_id'])(
    'a filter on %s needs no scan and no sort',
    async (column) => {
      const { rows } = await sql`explain query plan select body from audit_records
      where workspace_id = ${'w'} and ${sql.ref(column)} = ${'x'} and created_at >= ${'2020'}
      order by created_at desc, id desc`.execute(store.database.read);
      expect(rows).toMatchObject([{ detail: expect.stringContaining(`${column}=? AND created_at>?`) }]);
    },
  );

  test('the audit records of format 1 are read, filtered and expired as any others', async () => {
    const { database } = store;
    const time = '2020-01-01T00:00:00.000000Z';
    const old = [
      {
        id: 'audit_1',
        session_id: 'sesn_1',
        via: 'egress',
        action: 'credential_used',
        credential_id: 'vcrd_1',
      },
      {
        id: 'audit_2',
        session_id: null,
        via: 'oauth',
        action: 'connection_refused',
        reason: '\0"session_id":"sesn_1"',
      },
    ];
    const workspaceId = await database.write(async (transaction) => {
      const { id } = await transaction.selectFrom('workspaces').select('id').executeTakeFirstOrThrow();
      await runStatements(transaction, [
        `drop table authorships; drop table audit_records;
        create table audit_records (id text primary key, workspace_id text, created_at text, archived_at text, body text);`,
      ]);
      for (const record of old)
        await sql`insert into audit_records values (${record.id}, ${id}, ${time}, null, ${JSON.stringify(record)})`.execute(
          transaction,
        );
      await runStatements(transaction, [migration(transaction)]);
      return id;
    });
    const audit = new Audit(database);
    const found = async (filter) => (await audit.list(workspaceId, { limit: 10, ...filter })).data;
    const used = { ...old[0], actor: { type: 'system' }, resource: { type: 'credential', id: 'vcrd_1' } };
    for (const filter of [{ session_id: 'sesn_1' }, { action: 'credential_used' }, { resource_id: 'vcrd_1' }])
      expect(await found(filter)).toMatchObject([used]);
    expect(await found({ actor_id: 'system' })).toMatchObject([old[1], used]);

    await audit.refused({ workspaceId, via: 'mcp' }, new URL('https://example.com/secret'), 'No.');
    await audit.expire(60_000);
    expect(await found({})).toMatchObject([{ origin: 'https://example.com' }]);
  });
});
