// A shell outlives its sandbox, and a command never runs in a shell other than the one that it was written for.

import { expect, test } from 'vitest';
import { forkOf, obey, run } from '../forks/forking.js';
import { TOOLSET } from '../support/client.js';
import { bash, message, ofType } from '../support/conversation.js';
import { flipBitOf } from '../support/damage.js';
import { ownDeployment } from '../support/deployment.js';
import { INSIDE, noSandboxes, replaceSandbox, soleSandbox } from '../support/sandboxes.js';

const DID_NOT_RUN = /^This command did not run, because the shell that it was written for/;
const textsOf = (events) => ofType(events, 'agent.tool_result').map(({ content }) => content[0].text);

test('all that commands have made of a shell comes back, in a new sandbox and in a fork', async () => {
  const cuttle = await ownDeployment();
  const parent = await cuttle.converse(obey);
  await run(
    parent,
    String.raw`mkdir -p 'a b' $'日本\xff'; cd 'a b'; pushd ../$'日本\xff'; export BASH_ENV=/none LINES_=$'one\ndeclare -x two="2"\n' PATH=/x:$PATH; plain="it's"; list=(1 '2 3'); declare -A map=([k]=v); unset TERM; shopt -s extglob; umask 027; set -o pipefail; eval 'greet() { case $1 in @(a|b)) echo hi;; esac; }'`,
  );
  const show = `{ dirs -l; echo $OLDPWD; } | md5sum; env | grep -av CALL_MARK | sort | md5sum; declare -p plain list map; echo \${TERM-none}; umask; echo $SHELLOPTS; greet a`;
  const before = (await run(parent, show)).text;
  expect(before).toMatch(/it's.*2 3.*\[k\]="v".*none\n0027\n.*pipefail\nhi$/s);

  await run(parent, `${INSIDE} rm -rf ~/.cuttle`);
  await replaceSandbox(cuttle.server);
  const after = await run(parent, show);
  expect(after).toMatchObject({
    text: before,
    note: expect.stringMatching(/because it stopped.*shell's folder and variables were restored/),
  });
  expect((await run(await forkOf(parent), show)).text).toBe(before);
});

test('a command that is approved after its sandbox was reaped runs in its own folder', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { idle_seconds: 0.3 } } });
  const tools = [{ ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }];
  const commands = [
    'mkdir -p src build/src; cd build; export OUT=src',
    `${INSIDE} rm -rf "$OUT"; find /workspace -name src`,
  ];
  const conversation = await cuttle.converse(
    commands.map((command) => ({ calls: [bash(command)] })),
    { tools },
  );
  const approve = async (events) => {
    await conversation.send({
      type: 'user.tool_confirmation',
      tool_use_id: events.at(-1).stop_reason.event_ids[0],
      result: 'allow',
    });
    return conversation.until();
  };
  const waiting = await approve(await conversation.turn('Go.'));
  await noSandboxes(cuttle.server);
  const [result] = ofType(await approve(waiting), 'agent.tool_result');
  expect(result.content).toMatchObject([
    { text: '/workspace/src' },
    { text: expect.stringContaining('because it was idle') },
  ]);
});

test('if its folder is gone, no command that was written for it runs', async () => {
  const cuttle = await ownDeployment();
  const bench = await cuttle.workbench();
  await bench.bash('mkdir /tmp/scratch; cd /tmp/scratch');
  await replaceSandbox(cuttle.server);
  const results = await bench.run(bash('touch one'), bash('touch two'));
  expect(results[0].content[1].text).toMatch(/^\[The sandbox was replaced.*are gone\.\]$/);
  expect(results).toMatchObject([
    { isError: true, text: expect.stringContaining('its folder, /tmp/scratch, is gone') },
    { isError: true, text: expect.stringMatching(DID_NOT_RUN) },
  ]);
  expect((await bench.bash('pwd; ls')).text).toBe('/workspace');
});

test('nor does one that follows a command which took the shell with it', async () => {
  const cuttle = await ownDeployment();
  const bench = await cuttle.workbench();
  const [, after, restarted] = await bench.run(
    bash('cd /tmp; sleep 60', { timeout_ms: 300 }),
    bash('touch stray'),
    bash('pwd; ls', { restart: true }),
  );
  expect([after.text, restarted.text]).toEqual([expect.stringMatching(DID_NOT_RUN), '/workspace']);

  const calls = [bash('touch moving; cd /tmp; sleep 600'), bash('touch stray')];
  const crashed = await ownDeployment();
  const conversation = await crashed.converse([{ calls }, { calls: [bash('pwd; ls')] }]);
  await conversation.send(message('Go.'));
  const sandbox = await soleSandbox(crashed.server);
  await sandbox.made('moving');
  sandbox.kill();
  expect(textsOf(await conversation.until())).toEqual([
    expect.stringContaining('unknown'),
    expect.stringMatching(DID_NOT_RUN),
    '/workspace',
  ]);
});

test('a shell that is killed between two commands comes back', async () => {
  const bench = await (await ownDeployment()).workbench();
  // The runner knows once it has reaped its child: the shell, or the bwrap that waits for that.
  const noticed = 'while [ -e /proc/$$ ] || pgrep -x bwrap > /dev/null; do sleep 0.01; done';
  await bench.bash(
    `cd /tmp; ${INSIDE} { (until [ -e /workspace/go ]; do sleep 0.01; done; kill -9 $$; ${noticed}; touch /workspace/done) & }`,
  );
  await bench.call('write', { file_path: 'go', content: '' });
  await expect.poll(async () => (await bench.call('read', { file_path: 'done' })).isError).toBe(false);
  expect((await bench.bash('pwd')).text).toBe('/tmp');
});

test.for([
  ['the folder before', 'mkdir -p app/api; cd app; cd api', 'cd -', '/workspace/app'],
  ['the folder before, from the first one', 'mkdir app; cd app; cd ..', 'cd -', '/workspace/app'],
  ['a link by its name', 'mkdir one; ln -s one link; cd link', 'pwd', '/workspace/link'],
  [
    'a link that now leads elsewhere',
    'mkdir one two; ln -s one link; cd link; ln -sfn two ../link',
    'pwd -P',
    '/workspace/one',
  ],
  [
    'a folder that was moved',
    'mkdir a; cd a; mv ../a ../old; mkdir /workspace/a',
    'pwd -P',
    '/workspace/old',
  ],
  [
    'a stack with a folder that is gone',
    'mkdir /tmp/x; cd /tmp/x; pushd /usr; pushd /workspace',
    'dirs',
    '/workspace /usr /tmp/x',
  ],
  [
    'functions that need other options',
    "shopt -s extglob; eval 'a-b() { echo @(x|y); }'; shopt -u extglob; z() { :; }; set -o posix",
    'type -t z; shopt -p extglob',
    'function\nshopt -u extglob\n[exit code 1]',
  ],
  ['a trap that prints', `cd /usr; trap 'echo traced' DEBUG; set -T`, 'pwd', '/usr'],
])('a shell comes back with %s', async ([, setUp, command, expected]) => {
  const cuttle = await ownDeployment();
  const { bash } = await cuttle.workbench();
  expect((await bash(setUp)).isError).toBe(false);
  await replaceSandbox(cuttle.server);
  expect((await bash(command)).text).toBe(expected);
});

test('no command runs in a shell whose saved state is damaged', async () => {
  const cuttle = await ownDeployment();
  const { bash } = await cuttle.workbench();
  await bash('mkdir build; cd build');
  await replaceSandbox(cuttle.server);
  flipBitOf('"stack"', cuttle.server);
  expect((await bash('pwd')).text).toMatch(DID_NOT_RUN);
});
