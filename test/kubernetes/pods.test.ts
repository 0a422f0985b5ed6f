import { once } from 'node:events';
import { describe, expect, onTestFinished, test } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { Kubernetes } from '../../src/hands/sandbox/kubernetes/kubernetes.js';
import { RunnerClient } from '../../src/hands/sandbox/runner-client.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { kubectl } from '../support/kubernetes.js';
import { noSandboxes, podOf } from '../support/sandboxes.js';
import { KUBECONFIG } from '../support/server.js';
import { REACHING, upstream } from '../support/upstream.js';

const RECIPE = { config: { type: 'cloud' } };
let installations = 0;

/** Of an installation of its own, unless `kubernetes` names one. */
function providerWith(kubernetes = {}, holdsLease?: () => boolean) {
  const own = { installation: `pods-${installations++}`, ...kubernetes };
  const { sandboxes } = configFrom({ sandboxes: { kubernetes: own } });
  return new Kubernetes(sandboxes, { KUBECONFIG }, holdsLease);
}

async function provision(provider) {
  const sandbox = await provider.provision(RECIPE);
  onTestFinished(() => provider.sandbox(sandbox.id).destroy());
  return sandbox;
}

describe.skipIf(!KUBECONFIG)('a server', () => {
  const kubernetes = { cpus: 1.5, runtime_class: 'gvisor', other_images: ['other'] };
  const cuttle = useDeployment({
    env: REACHING,
    config: { sandboxes: { memory_mb: 512, disk_mb: 900, kubernetes } },
  });

  test('makes a pod with limits and a runtime class, and with no token or address of the cluster', async () => {
    const { bash, conversation } = await cuttle.workbench();
    expect((await bash('id -u; touch /usr/x /opt/cuttle/x 2>&1')).text).toMatch(
      /^1000\n(.*Read-only.*\n){2}/,
    );
    const [id] = await cuttle.server.sandboxes().list();
    const { spec } = await podOf(id);
    expect(spec).toMatchObject({ runtimeClassName: 'gvisor', enableServiceLinks: false, dnsPolicy: 'None' });
    // Admission would have added a volume for the token.
    expect(spec.volumes.filter(({ emptyDir }) => !emptyDir)).toEqual([]);
    for (const { resources } of [spec.initContainers[0], ...spec.containers])
      expect(resources.limits).toEqual({ cpu: '1500m', memory: '512Mi', 'ephemeral-storage': '900Mi' });

    await cuttle.beta.sessions.delete(conversation.id);
    await expect.poll(() => podOf(id)).toBeUndefined();
  });

  test('gives a pod the memory and CPU that its environment asks for', async () => {
    const create = (config) =>
      cuttle.beta.environments.create({ name: 'test', config: { type: 'cloud', ...config } });
    await expectRefusal(create({ cpus: 2 }), 400, /config.cpus: Must be at most 1.5/);
    const environment = await create({ memory_mb: 300, cpus: 0.5 });
    const { bash, conversation } = await cuttle.workbench({}, { environment_id: environment.id });
    await bash('true');
    const [id] = await cuttle.server.sandboxes().list();
    expect((await podOf(id)).spec.containers[0].resources.limits).toMatchObject({
      cpu: '500m',
      memory: '300Mi',
    });
    await cuttle.beta.sessions.delete(conversation.id);
    await expect.poll(() => podOf(id)).toBeUndefined();
  });

  test('replaces a pod that is deleted with one that has its files, and its way out through the proxy', async () => {
    const site = await upstream(() => 'heard');
    const { bash } = await cuttle.workbench();
    await bash(`curl -s ${site.url} > first; head -c 2M /dev/urandom > big; sha256sum big > sum`);
    const [id] = await cuttle.server.sandboxes().list();
    await kubectl(`delete pods -n cuttle-sandboxes -l cuttle.sandbox=${id}`);
    await noSandboxes(cuttle.server);
    const { content } = await bash(`cat first; curl -s ${site.url}; sha256sum -c sum`);
    expect(content).toMatchObject([
      { text: 'heardheardbig: OK' },
      { text: expect.stringContaining('was replaced') },
    ]);
  });

  test('refuses an environment with packages, or with an image that is not listed', async () => {
    const create = (config) =>
      cuttle.beta.environments.create({ name: 'test', config: { type: 'cloud', ...config } });
    await create({ image: 'other' });
    await expectRefusal(create({ image: 'debian' }), 400, /one of cuttle-sandbox, other.*kubernetes/);
    await expectRefusal(create({ packages: { npm: ['left-pad'] } }), 400, 'Put them in an image');
  });
});

test("the sandboxes' namespace admits no pod below the restricted level", async () => {
  const spec = { containers: [{ name: 'plain', image: 'plain' }] };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'plain' }, spec };
  await expect(kubectl('create -n cuttle-sandboxes --dry-run=server -f -', pod)).rejects.toThrow(
    'violates PodSecurity "restricted',
  );
});

test('the check at the start names what is missing', async () => {
  const { sandboxes } = configFrom({});
  expect(() => new Kubernetes(sandboxes, {})).toThrow('set KUBECONFIG');
  expect(() => new Kubernetes(sandboxes, { KUBECONFIG: `${KUBECONFIG}.absent` })).toThrow(/^KUBECONFIG: /);
  await expect(providerWith({ runtime_class: 'absent' }).check()).rejects.toThrow(
    'RuntimeClass "absent" not found',
  );
  await expect(providerWith({ namespace: 'cuttle' }).check()).rejects.toThrow(
    /namespace cuttle: .*forbidden/,
  );
});

test('no pod is made unless policies leave it with no network', async () => {
  const namespace = 'open';
  await kubectl(`create namespace ${namespace}`);
  await kubectl(`create role all -n ${namespace} --verb=list,get --resource=networkpolicies,pods`);
  await kubectl(`create rolebinding all -n ${namespace} --role=all --serviceaccount=cuttle:cuttle-hands`);
  const allow = (name, spec) =>
    kubectl(`create -n ${namespace} -f -`, {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name },
      spec: { podSelector: {}, policyTypes: ['Ingress', 'Egress'], ...spec },
    });
  const provider = providerWith({ namespace });
  await allow('inward', { policyTypes: ['Ingress'] });
  await allow('some', { podSelector: { matchLabels: { a: 'b' } } });
  await expect(provider.check()).rejects.toThrow('No NetworkPolicy denies all traffic');
  await allow('closed', {});
  await allow('dns', { egress: [{ ports: [{ port: 53 }] }] });
  await expect(provider.provision(RECIPE)).rejects.toThrow('The NetworkPolicy dns lets traffic through');
});

test.each([
  [{ image: 'absent' }, 'Back-off pulling image "absent"'],
  [{ image: 'gitless' }, 'It has no git'],
  [{ node_selector: { pool: 'absent' }, start_seconds: 3 }, /not ready after 3 seconds.*0\/1 nodes/],
])('a pod that cannot start says why, and is deleted: %j', async (settings, why) => {
  const provider = providerWith(settings);
  await expect(provider.provision(RECIPE)).rejects.toThrow(why);
  expect(await provider.list()).toEqual([]);
});

test('a node that takes a pod over shuts the last one out, unless it has lost its lease', async () => {
  const installation = 'shared';
  const first = await provision(providerWith({ installation }));
  const greet = async (channel) => {
    const runner = new RunnerClient(channel, 30_000);
    await runner.ask('hello', { unclaimedMs: 60_000, files: {}, env: {} });
    return runner;
  };
  const channel = await first.connect();
  await greet(channel);
  const lapsed = providerWith({ installation }, () => false).sandbox(first.id);
  await expect(lapsed.connect()).rejects.toThrow('lost its lease');

  const closed = once(channel, 'close');
  const second = providerWith({ installation }).sandbox(first.id);
  const runner = await greet(await second.connect());
  await closed;
  await expect(first.destroy()).rejects.toThrow('Another node has taken this sandbox over');
  expect(runner.alive).toBe(true);
  await second.destroy();
  expect(await second.connect()).toBeUndefined();
});

test("an orphan is collected, while a pod in use and another installation's stay", async () => {
  const limits = { unresponsive_seconds: 3, unclaimed_seconds: 3 };
  const cuttle = await ownDeployment({ config: { sandboxes: limits } });
  const { bash } = await cuttle.workbench();
  await bash('kept=yes');
  const provider = cuttle.server.sandboxes();
  const inUse = await provider.list();
  const expire = async ({ id }) => {
    const { name } = (await podOf(id)).metadata;
    await kubectl(`annotate -n cuttle-sandboxes --overwrite pod ${name} cuttle.expires=2000-01-01T00:00:00Z`);
  };
  const [foreign, orphan] = await Promise.all([provision(providerWith()), provision(provider)]);
  for (const sandbox of [foreign, { id: inUse[0] }, orphan]) await expire(sandbox);

  await expect.poll(() => provider.list()).toEqual(inUse);
  expect((await podOf(foreign.id)).metadata.deletionTimestamp).toBeUndefined();
  const expiry = async () => (await podOf(inUse[0])).metadata.annotations['cuttle.expires'];
  await expect.poll(expiry).not.toMatch(/^2000/);
  expect((await bash('echo $kept')).text).toBe('yes');
});
