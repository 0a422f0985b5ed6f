import { execFileSync } from 'node:child_process';
import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { Command, newFolder } from '../cli/command.js';

/** A user with a home folder, and a project beside it that `script` makes. */
export function userOf(cuttle, script: string) {
  const [home, outer] = [newFolder(), realpathSync(newFolder())];
  const root = join(outer, 'project');
  const env = { PATH: process.env.PATH, HOME: home };
  const shell = (lines: string, cwd = root) =>
    execFileSync('bash', ['--norc', '-ec', lines], { cwd, env, encoding: 'utf8', stdio: 'pipe' });
  shell(
    `git config --global user.name Tester; git config --global user.email tester@example.com
    git config --global init.defaultBranch main; git config --global protocol.file.allow always
    mkdir project; cd project; ${script}`,
    outer,
  );
  const start = (args: string[], { env: more = {}, ...options } = {}) =>
    new Command(args, {
      env: { ...env, NO_COLOR: '1', CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key, ...more },
      cwd: root,
      ...options,
    });
  const command = async (args: string[], options = {}) => {
    const running = start(args, options);
    const code = await running.exited;
    const { stdout, stderr } = running;
    return { code, stdout, stderr, id: /sesn_\w+/.exec(stderr)?.[0] };
  };
  /** An agent that makes one call in each turn. `meanwhile` is run in the project, after it was copied. */
  const agent = (commands: string[], meanwhile = '') =>
    cuttle.agent(({ messages }) => {
      const step = messages.filter(({ role }) => role === 'assistant').length;
      if (step === 0) shell(meanwhile);
      return step % 2
        ? { text: 'Done.' }
        : { calls: [{ name: 'bash', input: { command: commands[step / 2] } }] };
    });
  /** `said` is what the agent's command printed. */
  const run = async (line: string, { flags = ['--dir', '.'], meanwhile = '', ...options } = {}) => {
    const { id, requests } = await agent([`(set -e; ${line}\n) 2>&1`], meanwhile);
    const result = await command(['run', 'Go', '--agent', id, ...flags], options);
    const [toolResult] = requests()[1]?.messages.at(-1).content ?? [];
    return { ...result, said: toolResult?.content[0].text.trim() };
  };
  return {
    home,
    outer,
    root,
    shell,
    start,
    command,
    agent,
    run,
    read: (path) => readFileSync(join(root, path), 'utf8'),
  };
}

export const COMMIT = 'git init -q; git add -A; git commit -qm First';
