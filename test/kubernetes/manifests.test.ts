// The global setup has applied deploy/kubernetes, so the API server has accepted every object in it.

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readConfig } from '../../src/config/config.js';
import { kubectl } from '../support/kubernetes.js';
import { ROOT } from '../support/server.js';

test("each role's pod passes the restricted level, and has only the secrets and the token that it needs", async () => {
  const { items } = JSON.parse(await kubectl('get deployments -n cuttle -o json'));
  const pods = items.map(({ metadata: { name }, spec: { template } }) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { ...template.metadata, name },
    spec: template.spec,
  }));
  const admit = async (pod) =>
    JSON.parse(await kubectl('create -n cuttle --dry-run=server -o json -f -', pod));
  const given = (await Promise.all(pods.map(admit))).map(({ spec: { containers, volumes } }) => ({
    role: containers[0].env.find(({ name }) => name === 'CUTTLE_ROLES').value,
    secrets: containers[0].envFrom.map(({ secretRef }) => secretRef.name),
    hasToken: volumes.some(({ projected }) => projected),
  }));
  expect(given).toEqual([
    { role: 'api', secrets: ['cuttle-database', 'cuttle-storage', 'cuttle-api'], hasToken: false },
    { role: 'hands', secrets: ['cuttle-database', 'cuttle-storage'], hasToken: true },
    { role: 'harness', secrets: ['cuttle-database'], hasToken: false },
  ]);
});

test('the jail is allowed on the harness nodes alone, whose pod is admitted', async () => {
  const { items } = JSON.parse(await kubectl('apply -k ../kubernetes-jail --dry-run=server -o json'));
  const loosened = items.filter(({ spec }) => JSON.stringify(spec ?? {}).includes('Unconfined'));
  expect(loosened.map(({ metadata }) => metadata.name)).toEqual(['cuttle-harness']);

  const { labels } = items.find(
    ({ kind, metadata }) => kind === 'Namespace' && metadata.name === 'cuttle',
  ).metadata;
  await kubectl('create -f -', { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'jailed', labels } });
  await kubectl('create serviceaccount default -n jailed');
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'harness' },
    spec: loosened[0].spec.template.spec,
  };
  const { spec } = JSON.parse(await kubectl('create -n jailed --dry-run=server -o json -f -', pod));
  expect(spec.containers[0].securityContext).toMatchObject({
    procMount: 'Unmasked',
    capabilities: { drop: ['ALL'] },
  });
});

test("the manifests' config file is one that a node accepts", async () => {
  const { sandboxes } = await readConfig(join(ROOT, 'deploy/kubernetes/cuttle.yaml'));
  expect(sandboxes.kubernetes.image).toContain('/cuttle-sandbox:');
});
