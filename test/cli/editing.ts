import { expect } from 'vitest';
import { newFolder } from './command.js';
import { Editor, newProject } from './editor.js';

export const call = (name, input) => ({ calls: [{ name, input }] });
export const bash = (command) => call('bash', { command });

export const environmentFor = (cuttle) => ({
  CUTTLE_URL: cuttle.url,
  CUTTLE_API_KEY: cuttle.key,
  HOME: newFolder(),
});

/** Its model plays whatever is put in `steps`. */
export async function editing(cuttle, files, agentParams = {}, { flags = [], ...opening } = {}) {
  const steps = [];
  const agent = await cuttle.agent(() => steps.shift() ?? { text: 'Done.' }, agentParams);
  const [project, env] = [newProject(files), environmentFor(cuttle)];
  const start = () => new Editor(['-a', agent.id, ...flags], env);
  const editor = await start().open(project.cwd, opening);
  const run = async (command, by = editor) => {
    steps.push(bash(command));
    expect(await by.prompt('Go')).toBe('end_turn');
    return by.calls.at(-1).content[0].content.text.slice(4, -4);
  };
  return { steps, agent, project, editor, start, run };
}
