// Compose reads deploy/compose.yaml, and Cuttle reads the variables that come out. No container is started.

import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { clusterOf, readSettings } from '../../src/config/settings.js';
import { VENDORS } from '../../src/model/vendors.js';
import { MASTER_KEY } from '../support/cluster.js';
import { programPath, skipWithout } from '../support/programs.js';
import { API_KEY, ROOT } from '../support/server.js';

const KEYS = { CUTTLE_MASTER_KEY: MASTER_KEY, CUTTLE_API_KEY: API_KEY };
const SECRETS = { ...KEYS, POSTGRES_PASSWORD: 'password' };

function servicesWith(env, ...more) {
  const args = [
    '-f',
    'deploy/compose.yaml',
    ...more,
    '--env-file',
    '/dev/null',
    'config',
    '--format',
    'json',
  ];
  const options = {
    cwd: ROOT,
    env: { ...env, DOCKER_HOST: `unix://${ROOT}/no-engine` },
    stdio: 'pipe',
    encoding: 'utf8',
  };
  return JSON.parse(execFileSync(programPath('docker-compose'), args, options)).services;
}

describe.skipIf(skipWithout('docker-compose'))('the Compose file', () => {
  test.each([
    ['api', Object.keys(KEYS)],
    ['hands', ['CUTTLE_MASTER_KEY']],
    ['harness', []],
  ])('gives %s the settings of its role, and only the keys that it needs', (role, keys) => {
    const { environment } = servicesWith(SECRETS)[role];
    const given = Object.fromEntries(Object.entries(environment).filter(([, value]) => value !== null));
    expect(clusterOf(readSettings({}, given)).roles).toEqual([role]);
    expect(Object.keys(KEYS).filter((name) => name in environment)).toEqual(keys);
  });

  test("gives every vendor's key and address to the api node alone", () => {
    const names = Object.values(VENDORS)
      .flatMap(({ keyVariables, urlVariable = [] }) => keyVariables.concat(urlVariable))
      .concat('CUTTLE_MODEL_API_KEY', 'CUTTLE_MODEL_BASE_URL');
    const variables = Object.fromEntries(names.map((name) => [name, `the ${name}`]));
    const { api, ...others } = servicesWith({ ...SECRETS, ...variables });
    expect(api.environment).toMatchObject(variables);
    expect(names.filter((name) => JSON.stringify(others).includes(name))).toEqual([]);
  });

  test('can take the keys from files, and mounts each only where it is needed', () => {
    const env = { ...SECRETS, CUTTLE_MASTER_KEY: 'unused', CUTTLE_API_KEY: 'unused' };
    const { api, hands, harness } = servicesWith(env, '-f', 'deploy/compose.secrets.yaml');
    const named = ({ environment }) =>
      Object.keys(KEYS).flatMap((name) => environment[name] || environment[`${name}_FILE`] || []);
    const mounted = ({ secrets = [] }) => secrets.map(({ source }) => `/run/secrets/${source}`);
    for (const service of [api, hands, harness])
      expect(named(service).sort()).toEqual(mounted(service).sort());
    expect([api, hands, harness].map((service) => mounted(service).length)).toEqual([2, 1, 0]);
  });

  test('allows the jail only when asked, and only on the harness nodes', () => {
    const env = { ...SECRETS, HARNESS_PACKAGES: 'some-package' };
    expect(JSON.stringify(servicesWith(env))).not.toContain('unconfined');
    const { harness, ...others } = servicesWith(env, '-f', 'deploy/compose.jail.yaml');
    expect(harness.security_opt).toEqual(
      expect.arrayContaining(['no-new-privileges:true', 'systempaths=unconfined']),
    );
    expect(JSON.stringify(others)).not.toContain('unconfined');
    for (const { build } of [harness, others.api])
      expect(build.args).toEqual({ HARNESS_PACKAGES: 'some-package' });
  });

  test.each(Object.keys(SECRETS))('has no default for %s', (name) => {
    expect(() => servicesWith({ ...SECRETS, [name]: '' })).toThrow(name);
  });
});
