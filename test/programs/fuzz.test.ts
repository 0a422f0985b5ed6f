// The fuzzer makes up addresses, which a server would dial. So this file runs itself again in a network namespace that
// has only loopback, and the server, its database, its model and the fuzzer all start in there.

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { SCHEMATHESIS } from '../../scripts/schemathesis.mjs';
import { oddRequests, send } from '../fuzz/odd-values.js';
import { runSchemathesis } from '../fuzz/schemathesis.js';
import { targetsOf } from '../fuzz/targets.js';
import { ALL_ROLES } from '../support/cluster.js';
import { useDeployment } from '../support/deployment.js';
import { responseChecker } from '../support/openapi.js';
import { skipPostgres } from '../support/postgres.js';
import { programPath } from '../support/programs.js';
import { isRoot, ON_HOST } from '../support/server.js';

const {
  CI,
  CUTTLE_TEST_FUZZ_DATABASE: DATABASE = skipPostgres ? 'sqlite' : 'postgres',
  CUTTLE_TEST_FUZZ_EXAMPLES: examples = '5',
  CUTTLE_TEST_FUZZ_SEED: seed = '1',
} = process.env;
const shortened = (_, value) => (typeof value === 'string' ? value.slice(0, 200) : value);
const timeout = 600_000 + Number(examples) * 20_000;
/** Through these, a name could be looked up from outside the namespace. */
const RESOLVERS = ['/run/nscd/socket', '/run/systemd/resolve/io.systemd.Resolve'].filter(existsSync);

if (Object.keys(networkInterfaces()).length > 0 || !process.env.CUTTLE_TEST_FUZZ_INSIDE)
  test.skipIf(!CI && !(isRoot && existsSync(SCHEMATHESIS)))(
    'the API stands up to fuzzing',
    { timeout },
    async () => {
      const script = [...RESOLVERS.map((path) => `mount --bind /dev/null ${path}`), 'exec "$@"'].join(' && ');
      const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/programs/vitest.config.ts'];
      const again = ['sh', '-c', script, 'sh', process.execPath, ...vitest, import.meta.filename];
      expect(process.env.CUTTLE_TEST_FUZZ_INSIDE, 'a new network namespace has an address').toBeUndefined();
      const env = { ...process.env, CUTTLE_TEST_FUZZ_INSIDE: '1' };
      const inside = spawn('unshare', ['--net', '--mount', ...again], { env, stdio: 'inherit' });
      expect(await once(inside, 'close')).toEqual([0, null]);
    },
  );
else
  describe(`on ${DATABASE}`, { timeout }, () => {
    beforeAll(() => void execFileSync(programPath('ip'), ['link', 'set', 'lo', 'up']));
    const cuttle = useDeployment({
      env: { ...ON_HOST, CUTTLE_LOG_LEVEL: 'debug' },
      config: { rate_limits: { failed_sign_ins_per_minute: 100_000 } },
      nodes: { postgres: [ALL_ROLES], sqlite: undefined }[DATABASE],
    });
    // POST /v1/messages passes a made-up request on to the model, which is right to refuse it.
    afterEach(() => void cuttle.model.refusals.splice(0));

    /** `logged` gives what the server has logged since. */
    async function prepare() {
      const document = await (await fetch(`${cuttle.url}/openapi.json`)).json();
      const targets = await targetsOf(cuttle, document);
      const server = cuttle.server ?? cuttle.cluster.nodes[0];
      const start = server.stderr.length;
      const logged = () =>
        (server.stderr.slice(start).match(/^{.*}$/gm) ?? []).map((line) => JSON.parse(line));
      return { document, targets, logged };
    }

    /** A run that got only refusals would prove nothing. */
    function expectSuccesses(share: number, targets, lines) {
      const requests = lines.filter(({ msg }) => msg === 'request');
      const succeeded = requests.filter(({ status }) => status < 300);
      const names = succeeded.map(({ method, route }) => `${method} ${route.replace(/:(\w+)/g, '{$1}')}`);
      const others = targets.map(({ name }) => name).filter((name) => !names.includes(name));
      console.log(
        `${succeeded.length} of ${requests.length} requests succeeded. None of these did: ${others.join(', ')}`,
      );
      expect(1 - others.length / targets.length).toBeGreaterThan(share);
    }

    const errorsIn = (lines) => lines.filter(({ level }) => level === 'error');

    test('odd text, numbers, times and cursors get no server error, and answers that fit their schemas', async () => {
      const { document, targets, logged } = await prepare();
      const fits = responseChecker(document);
      const faults = [];
      const attempt = async (request) => {
        const { status, json } = await send(cuttle.url, request);
        const { name, params, query, body, form, headers } = request;
        if (status >= 500 || (json && !fits(request, status, json)))
          faults.push(
            `${name} ${JSON.stringify({ status, params, query, body, form, headers, json }, shortened)}`,
          );
        return json;
      };
      for (const target of targets) {
        const isList = target.parameters.some(({ name }) => name === 'page');
        const first = isList && (await attempt({ ...target, query: { limit: '1' } }));
        await attempt(target);
        for (const request of oddRequests(target, first?.next_page)) await attempt(request);
      }
      expect.soft(faults).toEqual([]);
      expect.soft(errorsIn(logged())).toEqual([]);
      expectSuccesses(0.8, targets, logged());
    });

    test('schemathesis finds no server error, and no answer that does not fit its schema', async () => {
      const { document, targets, logged } = await prepare();
      const { code, report } = await runSchemathesis(cuttle.url, document, targets, { examples, seed });
      expect.soft(code, report).toBe(0);
      expect.soft(errorsIn(logged())).toEqual([]);
      expectSuccesses(0.6, targets, logged());
    });
  });
