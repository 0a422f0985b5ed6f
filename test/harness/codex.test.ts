// The real Codex, against the stand-in model. The rest of its tests are in test/programs/codex.test.ts.

import { expect, test } from 'vitest';
import { expectEachToExtendTheLast } from '../support/async-tools.js';
import {
  ASKING,
  allowing,
  CODE_MODE,
  CODEX,
  callsIn,
  command,
  patch,
  patchText,
  script,
  toldIn,
} from '../support/codex.js';
import { ofType } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';

const cuttle = useDeployment({ nodes: null });

test("any model gets Codex's prompt and tools, which clients see as the agent's own calls", async () => {
  const conversation = await cuttle.converse(
    [
      {
        thinking: 'First.',
        calls: [
          patch('*** Add File: app/a.txt', '+one'),
          command('cat; cat a.txt; exit 3', { workdir: 'app' }),
        ],
      },
      { text: 'One.' },
      { text: 'Two.' },
    ],
    CODEX,
  );
  expect(callsIn(await conversation.turn('Go.')).slice(-2)).toMatchObject([
    { name: 'write', file_path: '/workspace/app/a.txt', content: 'one\n' },
    { name: 'bash', command: "cd '/workspace/app' || exit\ncat; cat a.txt; exit 3" },
  ]);
  await conversation.turn('Again.');
  expect(toldIn(conversation)).toEqual([
    expect.stringContaining('A app/a.txt'),
    expect.stringMatching(/Process exited with code 3\nOutput:\none$/),
  ]);
  const requests = conversation.requests();
  expectEachToExtendTheLast(requests);
  const { system, tools, messages } = requests[2];
  expect(system[0].text).toContain('Codex CLI');
  expect(tools.map(({ name }) => name).slice(0, 3)).toEqual(['exec_command', 'write_stdin', 'view_image']);
  expect(tools.filter(({ name }) => ['bash', 'glob', 'grep'].includes(name))).toEqual([]);
  expect(messages[1].content[0].thinking).toBe('First.');
});

test('a script that waits for approvals makes each call once, and a person sees the real change', async () => {
  const change = patchText('*** Update File: log', '@@', ' b', '+c');
  const source = `await Promise.all(['a', 'b'].map((word) => tools.exec_command({ cmd: \`echo \${word} >> log\` })));
    await tools.apply_patch(${JSON.stringify(change)});
    text(JSON.stringify((await tools.exec_command({ cmd: 'cat log' })).output));`;
  const conversation = await cuttle.converse([{ calls: [script(source)] }, { text: 'Done.' }], {
    ...CODE_MODE,
    ...ASKING,
  });
  const events = await allowing(conversation);
  expect(ofType(events, 'session.error')).toEqual([]);
  expect(callsIn(events)).toMatchObject([
    { command: 'echo a >> log' },
    { command: 'echo b >> log' },
    { name: 'read' },
    { name: 'edit', old_string: 'b\n', new_string: 'b\nc\n' },
    { command: 'cat log' },
  ]);
  expect(toldIn(conversation)).toEqual([expect.stringContaining(JSON.stringify('a\nb\nc'))]);
  const [first, second] = conversation.requests();
  expect(first.tools[0].description).toContain('### `apply_patch`');
  expect(first.tools[0].description).not.toContain('cuttle');
  expect(second.messages[1].content[0].input).toEqual({ input: source });
});
