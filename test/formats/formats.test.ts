import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { openSqlite } from '../../src/store/sqlite.js';
import { cli } from '../support/cli.js';
import { clientFor } from '../support/client.js';
import { Conversation, ofType } from '../support/conversation.js';
import { expectRefusal } from '../support/deployment.js';
import { TestServer } from '../support/server.js';
import { LIMIT, MASTER_KEY, SKILL, WORDS } from './sample.js';

const SAMPLES = readdirSync(import.meta.dirname).filter((name) => name.endsWith('.tar.gz'));

function schemaOf(path: string) {
  const database = new Sqlite(path, { readonly: true });
  onTestFinished(() => void database.close());
  const column = (query) => database.prepare(query).pluck().all();
  return {
    formats: column('select version from format_versions'),
    statements: column('select sql from sqlite_schema order by name'),
  };
}

/** What format 1 could not hold. `owner` has the sample's key, and `other` the server's. */
async function expectTeamData(owner, other, { place, limitedKey, privateVault, workflowSession }) {
  const listed = async (path, query = {}) => (await owner.get(path, { query })).data;
  const attach = ({ beta }) => beta.sessions.create({ ...place, vault_ids: [privateVault] });
  await expectRefusal(attach(other), 403, 'is private to "sample"');
  expect((await attach(owner)).vault_ids).toEqual([privateVault]);
  expect(await listed('/v1/spend_limits')).toMatchObject([{ id: limitedKey, max_list_cost: LIMIT }]);
  expect(await listed('/v1/audit_records', { action: 'spend_limit_set' })).toMatchObject([
    { resource: { id: limitedKey }, limit_cents: Number(LIMIT.amount) },
  ]);
  expect(await listed(`/v1/sessions/${workflowSession}/log`, { types: 'workflow.result' })).toMatchObject([
    { text: JSON.stringify(WORDS) },
  ]);
}

test.each(SAMPLES)('what was stored as %s opens whole, and its sessions go on', async (name) => {
  // A sample's audit records grow old.
  const config = { audit: { keep_days: 36_500 } };
  const server = new TestServer({ env: { CUTTLE_MASTER_KEY: MASTER_KEY }, config });
  onTestFinished(() => server.destroy());
  const at = (path) => join(server.folder, path);
  execFileSync('tar', ['--extract', '--file', join(import.meta.dirname, name), '--directory', server.folder]);
  const { key, sessions, answers, team } = JSON.parse(readFileSync(at('sample.json'), 'utf8'));
  await cli({ CUTTLE_DATA_DIR: server.dataDir }, 'restore', at('backup'));
  const client = clientFor((await server.start()).url, key);

  for (const [path, answer] of Object.entries(answers))
    expect(await client.get(path), path).toMatchObject(answer);

  if (name !== '1.tar.gz') await expectTeamData(client, clientFor(server.url), team);

  for (const id of sessions) {
    const log = await client.get(`/v1/sessions/${id}/log`, { query: { types: 'agent.message' } });
    const { request } = await client.get(`/v1/sessions/${id}/events/${log.data.at(-1).id}/request`);
    expect(request.messages.length).toBeGreaterThan(1);
  }

  const { total } = await client.get('/v1/usage', { query: { from: '2000-01-01', to: '9999-01-01' } });
  const stored = (await client.beta.sessions.list({ include_archived: true })).data;
  expect(total.output_tokens).toBeGreaterThan(0);
  for (const count of ['input_tokens', 'output_tokens'])
    expect(total[count]).toBe(stored.reduce((sum, { usage }) => sum + usage[count], 0));

  const search = () => client.get('/v1/sessions', { query: { query: 'deja vu' } });
  await expect.poll(search).not.toHaveProperty('is_indexing');
  expect((await search()).data.map(({ id }) => id)).toEqual(expect.arrayContaining(sessions));

  const printed = async (id, command) => {
    const conversation = await new Conversation(client, id).open();
    const [result] = ofType(await conversation.turn(`$ ${command}`), 'agent.tool_result');
    conversation.close();
    return result.content[0].text;
  };
  const files = 'file /mnt/session/uploads/upload.txt /mnt/memory/sample/note.md skills/notes/SKILL.md';
  for (const id of sessions)
    expect(await printed(id, `cat ${files}`)).toBe(
      `written ${WORDS}\nuploaded ${WORDS}remembered ${WORDS}${SKILL.trim()}`,
    );
  const imported = await client.post('/v1/sessions/import', { body: readFileSync(at('export.tar.gz')) });
  expect(await printed(imported.id, 'cat file')).toBe(`written ${WORDS}`);

  // A released migration never changes, so a new database is what an old one becomes.
  await (await openSqlite(at('new.db'))).close();
  const schema = schemaOf(at('new.db'));
  expect(schemaOf(join(server.dataDir, 'cuttle.db'))).toEqual(schema);
  expect(SAMPLES).toEqual(expect.arrayContaining(schema.formats.map((format) => `${format}.tar.gz`)));
});
