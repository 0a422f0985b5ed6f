// The real pi, against the stand-in model. The slower cases, and what every harness must do, are in test/programs/pi.test.ts.

import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { findPi } from '../../src/harness/pi/install.js';
import { asOneEdit } from '../../src/harness/vendor/one-edit.js';
import { edited } from '../../src/runner/files/edit.js';
import { expectEachToExtendTheLast } from '../support/async-tools.js';
import { TOOLSET } from '../support/client.js';
import { bash, ofType, text } from '../support/conversation.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { ON_PI, PI_ENV, resultsIn, skipPi } from '../support/pi.js';
import { ASK } from '../support/team.js';

describe.skipIf(skipPi)('the pi harness', () => {
  const cuttle = useDeployment({ nodes: null, env: PI_ENV });

  it("offers pi's prompt and tools, and runs each call once across waits for the client", async () => {
    const edits = [
      { oldText: 'one', newText: '1' },
      { oldText: 'two', newText: '2' },
    ];
    const toolset = { ...TOOLSET, configs: [{ name: 'edit', permission_policy: { type: 'always_ask' } }] };
    const conversation = await cuttle.converse(
      [
        {
          thinking: 'First.',
          calls: [
            bash(String.raw`printf 'zero\none\ntwo\n' >> a.txt`),
            { name: 'edit', input: { path: 'a.txt', edits } },
            { name: 'read', input: { path: 'a.txt', offset: 2 } },
          ],
        },
        { thinking: 'Second.', calls: [{ name: 'ask' }] },
        { text: 'Done.' },
      ],
      { ...ON_PI, tools: [toolset, ASK] },
    );
    const asked = ofType(await conversation.turn('Go.'), 'agent.tool_use').at(-1);
    expect(asked.input).toEqual({ file_path: 'a.txt', old_string: 'one\ntwo\n', new_string: '1\n2\n' });
    await conversation.send({ type: 'user.tool_confirmation', tool_use_id: asked.id, result: 'allow' });
    const [{ id: custom_tool_use_id }] = ofType(await conversation.until(), 'agent.custom_tool_use');
    await conversation.send({ type: 'user.custom_tool_result', custom_tool_use_id, content: text('Yes.') });
    expect(ofType(await conversation.until(), 'agent.message')[0].content).toEqual(text('Done.'));

    const requests = conversation.requests();
    expect(requests.map((request) => resultsIn(request).map((result) => result.text))).toEqual([
      [],
      ['(no output)', 'Successfully replaced 2 block(s) in a.txt.', '1\n2\n'],
      ['Yes.'],
    ]);
    expectEachToExtendTheLast(requests);
    const { system, tools, messages } = requests[2];
    expect(JSON.stringify(messages).match(/"thinking":"\w+/g)).toHaveLength(2);
    expect(system[0].text).toContain('running inside pi');
    expect(system[0].text).not.toContain('node_modules');
    const fields = Object.fromEntries(
      tools.map(({ name, input_schema }) => [name, Object.keys(input_schema.properties ?? {})]),
    );
    expect(fields).toMatchObject({ bash: ['command', 'timeout'], edit: ['path', 'edits'], ask: [] });
    expect(fields).not.toHaveProperty('grep');
    expect(tools.find(({ name }) => name === 'bash').description).toContain('cut in the middle');
  });
});

describe('a server that cannot run pi', () => {
  const scratch = () => mkdtempSync(join(process.env.CUTTLE_TEST_SCRATCH, 'pi-'));

  function withPackage(version: string) {
    const piDir = scratch();
    const folder = join(piDir, 'node_modules/@earendil-works/pi-coding-agent');
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'package.json'), JSON.stringify({ version }));
    return piDir;
  }

  it('says what to install when an agent is saved', async () => {
    const own = await ownDeployment({ nodes: null, env: { CUTTLE_PI_DIR: scratch() } });
    await expectRefusal(
      own.agent([], ON_PI),
      400,
      'npm install --save-exact @earendil-works/pi-coding-agent@1.11.0',
    );
  });

  it('names a wrong version, an old Node and a missing one', () => {
    expect(() => findPi({ piDir: withPackage('1.12.0') })).toThrow(
      'version 1.11.0 of pi, and this server has 1.12.0',
    );
    const [piDir, piNode] = [withPackage('1.11.0'), join(scratch(), 'node')];
    expect(() => findPi({ piDir, piNode })).toThrow('does not run as one');
    writeFileSync(piNode, '#!/bin/sh\necho 22.9.0; echo "$0"\n', { mode: 0o755 });
    expect(() => findPi({ piDir, piNode })).toThrow(
      /which is 22\.9\.0\. Set CUTTLE_PI_NODE .* 22\.19 or later/,
    );
  });
});

it("any change to a file is one call of the agent's edit, which gives just that text", () => {
  const file = fc
    .array(fc.constantFrom('a\n', 'a\r\n', 'b\n', '\n', 'a'), { minLength: 1 })
    .map((lines) => lines.join(''));
  fc.assert(
    fc.property(file, fc.oneof(file, fc.constant('')), (before, after) => {
      expect(edited(Buffer.from(before), asOneEdit(before, after)).bytes.toString()).toBe(after);
    }),
    { seed: 1, numRuns: 2000 },
  );
});
