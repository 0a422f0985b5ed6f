import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, forever } from '../support/conversation.js';
import { finished, variantOf } from '../support/evals.js';
import { Command } from './command.js';
import { useCommandLine } from './command-line.js';

const { cuttle, folder, run, json, file } = useCommandLine();
const does = (command) => [{ calls: [bash(command)] }, { text: 'Finished.' }];
const any = { name: 'any', prompt: 'Go.', check: 'true' };
const start = (args, options = {}) =>
  new Command(args, { env: { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key }, ...options });
const uploads = async () => (await json('files', 'list')).filter(({ filename }) => filename.includes('eval'));

test('a file with names, anchors and folders gives a report, JUnit and an exit code', async () => {
  const worker = await cuttle.agent(does('ls -R; cat a a > sum'), { name: 'worker' });
  await cuttle.agent([], { name: 'idler' });
  mkdirSync(join(folder, 'project/hidden'), { recursive: true });
  file('project/a', '1');
  file('project/hidden/compare.sh', String.raw`printf '\033[2Jcompared\n'; grep -sx 11 sum`);
  const path = file(
    'project/sums.yaml',
    `x-shared: &shared { prompt: Go., folder: ., check_folder: hidden }
threshold: 0.75
variants:
  - { name: "works\\e[2J", agent: worker, context: { window: 50000 } }
  - { name: idles, agent: idler }
cases:
  - { <<: *shared, name: sum, check: bash compare.sh }
  - { <<: *shared, name: kept, check: test -e a }
`,
  );
  const junit = join(folder, 'reports/evals.xml');
  const { code, stdout, stderr } = await run('eval', path, '--junit', junit);
  expect(stderr).toContain('The threshold of 0.75 is not met: "idles" passed 1 of 2 runs.');
  expect(code).toBe(7);
  expect(stdout).toMatch(
    /^VARIANT +PASSED.*\nworks␛\[2J +2\/2 +100% \(34-100\) +0 .*\nidles +1\/2 +50% \(9-91\)/m,
  );
  expect(stdout).toMatch(/within the noise.*\nCASE +works␛\[2J +idles\nsum +1\/1 +0\/1\n\n/s);
  expect(readFileSync(junit, 'utf8').match(/<failure/g)).toHaveLength(1);
  expect(JSON.stringify(worker.requests())).not.toMatch(/compare\.sh|sums\.yaml/);

  const [failed, lenient, listed, left] = await Promise.all([
    run('evals', 'runs', 'last', '--status', 'failed', '--verbose'),
    json('evals', 'show', 'last', '--threshold', '0.5'),
    run('evals', 'list'),
    uploads(),
  ]);
  expect(failed.stdout).toMatch(/^sum · idles · attempt 1: failed\n {2}sesn_.*│ ␛\[2Jcompared\n$/s);
  expect(stdout + stderr + failed.stdout).not.toContain('\x1b');
  expect(listed.stdout).toContain(`${lenient.id}\tsums\tcompleted\t4/4`);
  expect(left).toEqual([]);
  expect((await run('sessions', 'show', /sesn_\w+/.exec(failed.stdout)[0])).code).toBe(0);
  expect(await json('evals', 'delete', 'last', '--yes')).toEqual({ id: lenient.id, type: 'eval_deleted' });
});

test('every mistake in a file is given by line and field, with no server', async () => {
  const path = file(
    'wrong.yaml',
    `budget: lots
variants:
  - { name: a, modle: x }
  - { name: a }
cases:
  - { name: one, prompt: Go. }
  - name: two
    prompt: 7
    check: 'true'
    folder: nowhere
  - { name: three, prompt: Go., check: 'true', repository: ../here }
`,
  );
  const command = new Command(['eval', path, '--dry-run']);
  expect(await command.exited).toBe(2);
  expect([...command.stderr.matchAll(/wrong\.yaml:(\d+: [\w.]+)/g)].map(([, place]) => place)).toEqual([
    '1: budget',
    '3: variants.0.modle',
    '4: variants.1.name',
    '6: cases.0.check',
    '8: cases.1.prompt',
    '10: cases.1.folder',
    '11: cases.2.repository',
  ]);
});

test("a dry run checks limits and context settings, and names if there is a server. A flag's mistake is the flag's", async () => {
  const write = (name, variant) =>
    file(
      name,
      `variants:\n  - ${JSON.stringify({ name: 'a', ...variant })}\n  - name: b\ncases: [${JSON.stringify(any)}]\n`,
    );
  const named = write('named.yaml', { agent: 'nobody' });
  const cases = Array.from({ length: 101 }, (_, index) => ({ ...any, name: `c${index}` }));
  const large = file('large.json', { cases, variants: [{ name: 'a' }], repeat: 100 });
  const alone = new Command(['eval', named, '--dry-run']);
  const [context, names, limit, model] = await Promise.all([
    run('eval', write('context.yaml', { context: { window: 5, cash: 'off' } }), '--dry-run'),
    run('eval', named, '--dry-run'),
    run('eval', large, '--dry-run'),
    run('eval', write('plain.yaml', {}), '--model', 'unpriced', '--budget', '1'),
  ]);
  expect(context.stderr).toMatch(/:2: variants\.0\.context\.cash: .*\n.*:2: variants\.0\.context\.window: /);
  expect(names.stderr).toContain('named.yaml:2: variants.0.agent: No agent');
  expect(limit.stderr).toMatch(/large\.json:1: repeat: An eval has at most 10,?000 runs/);
  expect(model.stderr).toMatch(/:\n--model: [^\n]*\n$/);
  expect([context, names, limit, model].map(({ code }) => code)).toEqual([2, 2, 2, 2]);
  expect(await alone.exited).toBe(0);
  expect(alone.stderr).toContain('Names and models were not checked. No server is running');
});

test('an anchor serves hundreds of cases, and flags choose among them', async () => {
  const cases = Array.from({ length: 300 }, (_, index) => `  - { <<: *any, name: c${index} }\n`);
  const path = file(
    'many.yaml',
    `x-any: &any { prompt: Go., check: ls }\nvariants: [{ name: a }]\ncases:\n${cases.join('')}`,
  );
  expect(await json('eval', path, '--dry-run', '--case', 'c29*', '--repeat', '2')).toMatchObject({
    runs: 22,
  });
});

test("wrong names and the server's refusals have their lines, and leave no upload", async () => {
  const session = await cuttle.converse();
  mkdirSync(join(folder, 'checks'));
  const path = file(
    'refused.yaml',
    `variants: [{ name: a, agent: ${(await cuttle.agent()).id} }]
cases:
  - { name: names, prompt: Go., check: ls, vaults: [none], environment: nowhere }
  - name: past
    check: ls
    check_folder: checks
    from:
      session: ${session.id}
      event: sevt_none
`,
  );
  const [names, past] = await Promise.all([run('eval', path), run('eval', path, '--case', 'past')]);
  expect(names.stderr).toMatch(
    /:3: cases\.0\.environment: No environment.*\n.*:3: cases\.0\.vaults\.0: No vault/,
  );
  expect(past.stderr).toContain('refused.yaml:9: cases.1.from.event: ');
  expect([names.code, past.code, await uploads()]).toEqual([2, 2, []]);
});

test('a saved case is run by its name, with the agent of its session', async () => {
  const session = await cuttle.converse(does('echo kept > note'));
  await session.turn('Go.');
  const { id } = await json(
    'evals',
    'save',
    session.id,
    'note',
    '--prompt',
    'Again.',
    '--check',
    'grep kept note',
  );
  const path = file('saved.json', { cases: [{ name: 'a', saved: 'note' }], variants: [{ name: 'same' }] });
  expect((await json('eval', path)).variants).toMatchObject([{ name: 'same', runs: 1, passed: 1 }]);
  expect(await json('eval-cases', 'delete', 'note', '--yes')).toMatchObject({ id });
});

test('Ctrl-C cancels the eval and reports it, and the end of a CI job cancels it too', async () => {
  const agent = await cuttle.agent(forever);
  const path = file('endless.json', {
    cases: [any],
    variants: [{ name: 'a', agent: agent.id }],
    max_steps: 10_000,
  });
  const [person, job] = [start(['eval', path], { inTerminal: true }), start(['eval', path])];
  await person.type('0/1 run', '\x03');
  expect(await person.exited).toBe(130);
  expect(await person.screen()).toMatch(/endless: canceled.*Why runs could not be judged:\n- 1 run: /s);

  await expect.poll(() => job.stderr).toMatch(/eval_\w+:/);
  job.process.kill();
  expect(await job.exited).toBe(143);
  const [id] = /eval_\w+/.exec(job.stderr);
  expect((await finished(cuttle, { id })).status).toBe('canceled');
  expect((await run('evals', 'show', id, '--follow')).code).toBe(1);
});

test('an eval in which a variant was never judged fails, with no threshold', async () => {
  const refused = () => ({ error: { status: 400, type: 'invalid_request_error', message: 'No.' } });
  const path = file('unjudged.json', { cases: [any], variants: [await variantOf(cuttle, 'down', refused)] });
  expect(await run('eval', path)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('No run of "down" could be judged.'),
  });
});

test('with no server and no key, it says what is missing, and runs on the scripted model', async () => {
  const path = file('first.json', {
    cases: [{ name: 'touch', prompt: '$ touch made', check: 'test -e made' }],
    variants: [{ name: 'plain' }],
  });
  const keyless = new Command(['eval', path]);
  expect(await keyless.exited).toBe(2);
  expect(keyless.stderr).toMatch(/variants\.0\.model: The server is not set up.*scripted/);
  const scripted = new Command(['eval', path, '--model', 'scripted', '--json'], { cwd: keyless.folder });
  expect(await scripted.exited, scripted.stderr).toBe(0);
  expect(JSON.parse(scripted.stdout).variants).toMatchObject([{ runs: 1, passed: 1 }]);
});
