import { expect, test } from 'vitest';
import { runsOf, setDue } from '../deployments/due.js';
import { begin, connect, consent, finish, protectedServer } from '../mcp/authorization.js';
import { LOCAL } from '../mcp/official.js';
import { clientFor } from '../support/client.js';
import { expectRefusal } from '../support/deployment.js';
import { deploy, FAR_OFF } from '../support/schedules.js';
import { useTeam } from './provider.js';

const { cuttle, signIn } = useTeam({ env: LOCAL });

test.each([
  ['removed', ({ id }) => cuttle.client.delete(`/v1/people/${id}`)],
  ['made a reader', ({ name }) => signIn(name, ['readers'])],
  ['moved to another workspace', ({ name }) => signIn(name, ['research'])],
])("a person's private deployment runs while they are signed out, until they are %s", async (name, lose) => {
  const { client, owner } = await signIn(name, ['staff']);
  const vault = await client.beta.vaults.create({ display_name: 'mine', private: true });
  const environment = await cuttle.beta.environments.create({ name: 'test' });
  const base = { agent: (await cuttle.agent()).id, environment_id: environment.id, schedule: FAR_OFF };
  const deployment = await deploy(cuttle, { ...base, vault_ids: [vault.id] }, client);
  const bystander = await deploy(cuttle, base);
  const run = async (count: number) => {
    await setDue(cuttle, Date.now(), deployment);
    await cuttle.beta.deployments.update(bystander.id, {});
    await expect.poll(() => runsOf(cuttle, deployment), { timeout: 30_000 }).toHaveLength(count);
    return (await runsOf(cuttle, deployment)).at(-1);
  };

  await client.delete('/v1/sign_in');
  expect((await run(1)).error).toBeNull();
  await lose(owner);
  expect((await run(2)).error.message).toContain('who has no access');
  expect((await cuttle.beta.deployments.retrieve(deployment.id)).status).toBe('paused');
});

test("a connection is a person's through any key of theirs, and comes back to the public URL", async () => {
  const [server, person, other] = await Promise.all([
    protectedServer(),
    signIn('connector', ['staff']),
    signIn('operator', ['operators']),
  ]);
  const proxied = person.client.withOptions({ defaultHeaders: { 'x-forwarded-proto': 'https' } });
  const begun = await begin(proxied, server);
  expect(begun.redirect_uri).toBe(`${cuttle.url}/vaults/connected`);

  const ownKey = clientFor(cuttle.url, (await person.newKey()).key);
  const { id, vault_id } = await finish(ownKey, await consent(begun));
  expect(await connect(person.client, server)).toMatchObject({ id, vault_id });
  await expectRefusal(begin(other.client, server, { vault_id }), 403, 'is private to "connector"');
});
