import { expect, test } from 'vitest';
import { bash, message, ofType } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { INSIDE, noSandboxes, replaceSandbox, soleSandbox } from '../support/sandboxes.js';
import { ON_HOST, USERS } from '../support/server.js';

const AWKWARD_TREE = String.raw`
  mkdir -p empty/nested locked/in 'a b' ~/.config
  echo secret > locked/in/file; : > nothing; echo '#!/bin/sh' > tool; chmod 4750 tool
  touch open-to-all; chmod 666 open-to-all; echo fixed > read-only; chmod 444 read-only
  head -c 3500000 /dev/urandom > large; echo twin > one; ln one 'a b/other'
  ln -s /etc/shadow absolute; ln -s missing dangling; ln -s empty to-folder
  echo odd > $'not \xff utf8'; echo odd > $'new\nline'; echo odd > 日本語; echo odd > __proto__
  touch -d '1969-07-20 20:17' old; echo home > ~/.config/rc; echo out > /mnt/session/outputs/report
  git init -q outer && git init -q outer/inner && git -C outer/inner -c user.name=a -c user.email=a@b commit -q --allow-empty -m first
  chmod 0 locked/in/file locked/in; chmod 500 locked`;

/** Every name, kind, mode, link count, target, time and content. */
const LISTING = String.raw`
  stat -c %a locked locked/in; chmod u+rx locked/in; stat -c %a locked/in/file; chmod u+r locked/in/file
  find /workspace /mnt/session ~ -mindepth 1 ! -path /mnt/session/outputs ! -path /mnt/session/uploads ! -path '*/.mnt*' ! -name .var-tmp -printf '%p %y %m %n %l %Ts\n' -type f -exec md5sum {} \; | LC_ALL=C sort | tee /tmp/listing | md5sum
  wc -l < /tmp/listing; chmod 0 locked/in/file locked/in`;

test.each(USERS)(
  'a new sandbox has the same files, however awkward (ordinary user: %s)',
  async (ordinaryUser) => {
    const cuttle = await ownDeployment({ ordinaryUser });
    const { bash } = await cuttle.workbench();
    expect((await bash(AWKWARD_TREE)).text).toBe('(no output)');
    const before = (await bash(LISTING)).text;
    expect(before).toMatch(/^500\n0\n0\n\w{32} +-\n\d{3}$/);
    await replaceSandbox(cuttle.server);

    const after = await bash(LISTING);
    expect(after.text).toBe(before);
    expect(after.content[1].text).toMatch(/sandbox was replaced.*every earlier call.*Running processes/);
    expect(
      (await bash('git -C outer/inner log --format=%s; echo again >> one; cat "a b/other"')).content,
    ).toMatchObject([{ text: 'first\ntwin\nagain' }]);
  },
);

test('every kind of change is carried over, through several sandboxes and a restart', async () => {
  const cuttle = await ownDeployment();
  const { bash, call, conversation } = await cuttle.workbench();
  await bash(
    'mkdir -p was-folder/deep gone moved; touch was-folder/deep/x gone/x moved/x was-file; echo aaaa > same',
  );
  await replaceSandbox(cuttle.server);
  await bash('rm -r was-folder gone was-file; echo file > was-folder; mkdir was-file; mv moved here');
  await cuttle.server.stop('SIGKILL');
  await cuttle.server.start();
  await conversation.open();
  await bash('touch -r same /tmp/time; echo bbbb > same; touch -r /tmp/time same');
  await call('write', { file_path: 'was-file/new', content: 'new' });
  await replaceSandbox(cuttle.server);
  expect((await bash("find . -mindepth 1 -printf '%P:%y\\n' | sort | xargs; cat same was-folder")).text).toBe(
    'here/x:f here:d same:f was-file/new:f was-file:d was-folder:f\nbbbb\nfile',
  );
});

test('sparse files stay sparse and hard links stay linked, so neither counts against the disk limit', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { disk_mb: 50 } } });
  const { bash, conversation } = await cuttle.workbench();
  await bash(
    'for n in 1 2 3; do truncate -s 40M s$n; done; echo end >> s1; mkdir a; head -c 20M /dev/urandom > a/f; ln a/f g; ln g h',
  );
  await replaceSandbox(cuttle.server);
  await bash('mv a b');
  await replaceSandbox(cuttle.server);
  expect((await bash('stat -c %s s1 s2; tail -c 4 s1; stat -c %h b/f; du -sm | cut -f1')).text).toBe(
    '41943044\n41943040\nend\n3\n21',
  );
  expect(ofType(await conversation.history(), 'session.error')).toEqual([]);
});

test('nothing that an agent does to its own folders keeps it from having a sandbox again', async () => {
  const cuttle = await ownDeployment();
  const { bash } = await cuttle.workbench();
  await bash(
    'touch kept; rmdir /mnt/session/outputs; ln -s /workspace /mnt/session/outputs; chmod 644 /workspace',
  );
  await replaceSandbox(cuttle.server);
  expect((await bash('chmod 755 /workspace; ls /mnt/session/outputs/')).text).toBe('kept');
});

test('a sandbox that dies in a call gives an unknown outcome, and the next call says what did not survive', async () => {
  const cuttle = await ownDeployment();
  const calls = [
    bash('echo kept > kept; here=yes'),
    bash('touch lost; sleep 600'),
    bash('ls; echo "[$here]"'),
  ];
  const conversation = await cuttle.converse([{ calls }]);
  await conversation.send(message('Go.'));
  const sandbox = await soleSandbox(cuttle.server);
  await sandbox.made('lost');
  sandbox.kill();

  const events = await conversation.until();
  const [, died, next] = ofType(events, 'agent.tool_result');
  expect(died).toMatchObject({ is_error: true, content: [{ text: expect.stringMatching(/lost.*unknown/) }] });
  expect(next.content[0].text).toBe('kept\n[yes]');
  const lost = `did not survive: bash (${died.tool_use_id}).`;
  expect(next.content[1].text).toContain(lost);
  expect(JSON.stringify(conversation.requests()[1])).toContain(lost);
  expect(ofType(events, 'session.error')).toMatchObject([
    { error: { message: expect.stringContaining(lost) } },
  ]);
  expect(events.at(-1).stop_reason.type).toBe('end_turn');
});

test('a sandbox that hangs is given up on', async () => {
  // There a command can stop the runner.
  const cuttle = await ownDeployment({ env: ON_HOST, config: { sandboxes: { unresponsive_seconds: 3 } } });
  const { bash } = await cuttle.workbench();
  await bash('echo kept > kept');
  expect((await bash(`${INSIDE} pkill -STOP cuttle-runner`)).text).toMatch(/stopped responding.*unknown/);
  expect((await bash('cat kept')).text).toBe('kept');
});

test('an idle sandbox is saved and reaped, and comes back when it is needed', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { idle_seconds: 0.3 } } });
  const { bash, run } = await cuttle.workbench();
  const results = await run(
    { name: 'bash', input: { command: 'here=yes; sleep 1' } },
    { name: 'bash', input: { command: 'echo $here > kept' } },
  );
  expect(results.map(({ content }) => content.length)).toEqual([1, 1]);
  await noSandboxes(cuttle.server);
  expect((await bash('cat kept')).text).toBe('yes');
});

test('what a background job wrote after the last call is saved when its sandbox gives up its place', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { max_live: 1 } } });
  const [one, other] = [await cuttle.workbench(), await cuttle.workbench()];
  await one.bash('(sleep 0.5; touch late) &');
  await (await soleSandbox(cuttle.server)).made('late');
  expect((await other.bash('ls')).text).toBe('(no output)');
  expect((await one.bash('ls')).text).toBe('late');
});

test('a sandbox that no server claims ends itself, and a claimed one does not', async () => {
  const cuttle = await ownDeployment({
    config: { sandboxes: { unresponsive_seconds: 3, unclaimed_seconds: 3 } },
  });
  const { bash, conversation } = await cuttle.workbench();
  expect((await bash('sleep 4; echo kept | tee kept')).text).toBe('kept');
  const sandbox = await soleSandbox(cuttle.server);
  await cuttle.server.stop();
  await expect.poll(sandbox.alive).toBe(false);
  await cuttle.server.start();
  await conversation.open();
  expect((await bash('cat kept')).text).toBe('kept');
});

test('a checkpoint has the files of one moment, whatever is writing them, and no job notices', async () => {
  const cuttle = await ownDeployment();
  const { bash, call } = await cuttle.workbench();
  // At any moment, the count at the start of the file is that at its end, or one more, and there is just one token.
  const content = `const fs = require('fs'), file = fs.openSync('counts', 'r+');
    for (let n = 1; ; n++) {
      for (const at of [0, 8e6]) fs.writeSync(file, String(n).padStart(12), at);
      fs.renameSync((n % 2 ? 'a' : 'z') + '/token', (n % 2 ? 'z' : 'a') + '/token');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }`;
  await call('write', { file_path: 'writer.js', content });
  const check =
    'echo $(( $(head -c 12 counts) - $(tail -c 12 counts) <= 1 && $(head -c 12 counts) >= $(tail -c 12 counts) )) $(ls a z | grep -c token)';
  await bash('mkdir a m z; (cd m; seq 2000 | xargs touch); touch a/token; yes | head -c 8000012 > counts');
  for (let round = 0; round < 3; round++) {
    await bash(
      `mv z/token a 2>/dev/null; : > m/1; node writer.js & until [ -e z/token ]; do :; done
      sleep 60 & kill -STOP $!; until grep -q State:.T /proc/$!/status; do :; done`,
    );
    expect((await bash('for job in $(jobs -p); do grep -c "State:.T" /proc/$job/status; done; :')).text).toBe(
      '0\n1',
    );
    await replaceSandbox(cuttle.server);
    expect((await bash(check)).text).toBe('1 1');
  }
});
