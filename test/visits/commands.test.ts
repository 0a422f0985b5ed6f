// What a person's commands and terminals do in a sandbox, on every provider.

import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { IN_CONTAINERS, ON_HOST } from '../support/server.js';
import { recordsOf, run, TERMINAL, visit } from './visitor.js';

describe.each(
  IN_CONTAINERS
    ? [['a container', {}]]
    : [
        ['a system', {}],
        ["the host's programs", ON_HOST],
      ],
)('on %s', (_, env) => {
  const cuttle = useDeployment({ env });

  test('a command gets its arguments and stdin as they are, and gives its output and exit code', async () => {
    const { id } = await cuttle.converse();
    const words = ['', 'a b', '$HOME', "it's\n*", 'é'];
    const script = 'cat; printf "[%s]" "$@" > /dev/stderr; exit 7';
    const command = await visit(cuttle, id, {
      type: 'run',
      command: ['bash', '-c', script, 'name', ...words],
    });
    const input = randomBytes(3_000_000);
    for (let at = 0; at < input.length; at += 100_000) command.type(input.subarray(at, at + 100_000));
    command.tell({ type: 'end_input' });
    expect(await command.ended).toMatchObject({ exit_code: 7, stderr: `[${words.join('][')}]` });
    expect(command.bytes().equals(input)).toBe(true);
    expect(await run(cuttle, id, 'kill -TERM $$')).toMatchObject({ exit_code: 143 });
    const missing = await visit(cuttle, id, { type: 'run', command: ['no-such-program'] });
    expect(await missing.ended).toMatchObject({
      exit_code: 127,
      stderr: expect.stringContaining('not found'),
    });
  });

  test("it is the agent's own machine, and a command ends when its visitor leaves", async () => {
    const { bash, conversation } = await cuttle.workbench();
    const facts = 'id -u; pwd; cat /proc/self/cgroup; echo $HTTPS_PROXY $PATH; cat /tmp/note';
    const agents = await bash(`echo hello > /tmp/note; sleep 1001 & ${facts}`);
    expect((await run(cuttle, conversation.id, facts)).stdout.trim()).toBe(agents.text.trim());
    expect((await run(cuttle, conversation.id, 'cat /proc/[0-9]*/cmdline')).stdout).toContain(
      'sleep\x001001',
    );

    const left = await visit(cuttle, conversation.id, {
      type: 'run',
      command: ['bash', '-c', 'echo $$ > /tmp/pid; echo up; exec sleep 1002'],
    });
    await left.shows('up');
    left.socket.terminate();
    expect((await bash('while [ -e /proc/$(cat /tmp/pid) ]; do sleep 0.02; done; echo gone')).text).toBe(
      'gone',
    );
  });

  test('a terminal has a size, Ctrl-C and job control, and keeps its foreground job through a checkpoint', async () => {
    const { bash, conversation } = await cuttle.workbench();
    const shell = await visit(cuttle, conversation.id, TERMINAL);
    shell.type('stty size; echo "$TERM" > /dev/tty\r');
    await shell.shows('24 80\r\nxterm-256color');
    // Before each prompt, readline reads the size and sets it again, which would undo a resize in between.
    await shell.shows('$ ');
    shell.tell({ type: 'resize', columns: 132, rows: 50 });
    shell.type('stty size\r');
    await shell.shows('50 132');

    shell.type(
      `bash -c 'trap "echo paused $((1+1))" CONT; echo up $((1+1)); while read x; do echo "got $x"; done'\r`,
    );
    await shell.shows('up 2');
    await bash('echo changed > file');
    await shell.shows('paused 2');
    shell.type('this\r');
    await shell.shows('got this');
    expect(`${shell.bytes()}`).not.toContain('Stopped');
    shell.type('\x1a');
    await shell.shows('Stopped');
    shell.type('fg\r');
    await shell.shows('paused 2');
    shell.type('\x03');
    await shell.shows('$ ');
    shell.type('echo code $?; sleep 1003 & exit 3\r');
    await shell.shows('code 130');
    expect(await shell.ended).toMatchObject({ type: 'exited', exit_code: 3 });
    expect((await recordsOf(cuttle, conversation.id, 'visit.output')).map(({ text }) => text).join('')).toBe(
      `${shell.bytes()}`,
    );
  });

  test('a terminal gives all of its last output, and is hung up when its visitor leaves', async () => {
    const { id } = await cuttle.converse();
    const counted = await visit(cuttle, id, { ...TERMINAL, command: ['seq', '20000'] });
    expect((await counted.ended).stdout.split('\r\n')).toHaveLength(20_001);
    const shell = await visit(cuttle, id, TERMINAL);
    shell.type('echo $$ > /tmp/pid; echo up $((1+1)); yes\r');
    await shell.shows('up 2');
    const { stdout: names } = await run(cuttle, id, 'grep -ahs ^cuttle-terminal /proc/[0-9]*/cmdline');
    expect(names).toMatch(/^cuttle-terminal\0/);
    shell.socket.terminate();
    const waiting =
      'while grep -qs "^cuttle-terminal\\|^yes" /proc/[0-9]*/cmdline || [ -e /proc/$(cat /tmp/pid) ]; do sleep 0.02; done';
    expect(await run(cuttle, id, waiting)).toMatchObject({ exit_code: 0 });
  });
});
