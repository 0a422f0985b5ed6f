// All the harnesses together: the real packages, against the stand-in model.

import { describe, expect, test } from 'vitest';
import { runChaos } from '../chaos/chaos.js';
import { forkOf } from '../forks/forking.js';
import { command, resultsIn } from '../support/codex.js';
import { bash, ofType } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { HARNESSES, on, WITH_HARNESSES } from '../support/harnesses.js';
import { skipPi } from '../support/pi.js';

describe.skipIf(skipPi)('a session', () => {
  const cuttle = useDeployment({ nodes: null, ...WITH_HARNESSES });
  const PROMPTS = { codex: 'Codex CLI', 'claude-code': 'Claude Code', pi: 'running inside pi' };
  const names = ['native', ...Object.keys(PROMPTS)];
  const steps = names.flatMap((name) => [
    {
      thinking: `As ${name}.`,
      calls: [(name === 'codex' ? command : bash)(`echo ${name} >> trail; paste -sd+ trail`)],
    },
    { text: `Signed by ${name}.` },
  ]);
  const trails = names.map((_, index) => names.slice(0, index + 1).join('+'));

  test('is forked from native to Codex to Claude Code to pi, and keeps its files and history', async () => {
    const sessions = [await cuttle.converse(steps)];
    await sessions[0].turn('Over to native.');
    for (const [name, prompt] of Object.entries(PROMPTS)) {
      const agent = await cuttle.agent(steps, on(name));
      const fork = await forkOf(sessions.at(-1), { agent: agent.id });
      const events = await fork.turn(`Over to ${name}.`);
      sessions.push(fork);
      expect(ofType(events, 'session.error')).toEqual([]);
      expect(ofType(events, 'agent.message').at(-1).content[0].text).toBe(`Signed by ${name}.`);

      const request = agent.requests().at(-1);
      const said = names
        .slice(0, sessions.length)
        .flatMap((each) => [`Over to ${each}.`, `Signed by ${each}.`]);
      expect(JSON.stringify(request.system)).toContain(prompt);
      expect(JSON.stringify(request.messages).match(/(Over to|Signed by) [\w-]+\./g)).toEqual(
        said.slice(0, -1),
      );
      expect(resultsIn(request).map((result) => /^native.*/m.exec(result)?.[0])).toEqual(
        trails.slice(0, sessions.length),
      );
    }

    // No fork has changed the files of the session that it came from.
    for (const [index, session] of sessions.entries()) {
      const reader = await cuttle.agent(({ messages }) =>
        messages.at(-1).content[0].type === 'tool_result'
          ? {}
          : { calls: [bash('paste -sd+ /workspace/trail')] },
      );
      const events = await (await forkOf(session, { agent: reader.id })).turn('Read it.');
      expect(ofType(events, 'agent.tool_result').at(-1).content[0].text).toBe(trails[index]);
    }
  });
});

test.skipIf(skipPi)(
  'no promise is broken while every harness, the server and sandboxes are killed at random',
  async () => {
    const { kills, load, breaches } = await runChaos({ kills: 16, seed: 'short', harnesses: true });
    expect(Object.entries(breaches).filter(([, found]) => found.length > 0)).toEqual([]);
    for (const { name, title } of HARNESSES) {
      expect(load[`Commands run by ${name}`], name).toBeGreaterThan(0);
      if (title) expect(kills[`${title}, SIGKILL`], name).toBeGreaterThan(0);
    }
    expect(Object.keys(kills).join()).toContain('Server');
  },
);
