// One session with no Cuttle: a loop with the SDK, and child processes in a plain folder.

import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import type Anthropic from '@anthropic-ai/sdk';
import { MODEL } from '../../test/support/client.js';
import { text } from '../../test/support/conversation.js';
import { image } from '../../test/support/media.js';
import { ROOT } from '../../test/support/server.js';
import type { Project } from '../support/project.js';
import { type Call, PROMPT } from './job.js';
import type { Tally } from './tally.js';

const RIPGREP = join(ROOT, `node_modules/@vscode/ripgrep-universal/bin/linux-${process.arch}/rg`);

/** `inputs` are the system prompt and the tools. */
export async function plainSession(
  model: Anthropic,
  inputs: object,
  project: Project,
  folder: string,
  tally: Tally,
) {
  const workspace = new PlainWorkspace(folder);
  await workspace.run('git', ['clone', '--quiet', project.repository.url, 'app'], folder);
  tally.goOn();
  const messages = [{ role: 'user', content: text(PROMPT) }];
  for (;;) {
    const { content, usage } = await model.messages
      .stream({ model: MODEL, max_tokens: 32_000, ...inputs, messages })
      .on('text', (delta) => {
        tally.hear();
        tally.characters += delta.length;
      })
      .finalMessage();
    const [said, call] = content;
    tally.tokens.push(usage.input_tokens);
    tally.lastMessage = said.text;
    if (!call) return;
    const result = await workspace.answer(call);
    tally.addResult(result);
    const { id, name, input } = call;
    messages.push(
      { role: 'assistant', content: [...text(said.text), { type: 'tool_use', id, name, input }] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: result }] },
    );
  }
}

class PlainWorkspace {
  private readonly env: NodeJS.ProcessEnv;

  constructor(private readonly folder: string) {
    this.env = { PATH: process.env.PATH, HOME: join(folder, 'home') };
    mkdirSync(this.env.HOME, { recursive: true });
  }

  /** Throws if the call fails. */
  async answer(call: Call) {
    const result = await this.resultOf(call);
    return typeof result === 'string' ? text(result || 'Done.') : [image(result)];
  }

  async run(program: string, args: string[], cwd = join(this.folder, 'app')): Promise<string> {
    const { stdout, stderr } = await promisify(execFile)(program, args, { cwd, env: this.env });
    return stdout + stderr;
  }

  private async resultOf({ name, input }: Call): Promise<string | Buffer> {
    const path = join(this.folder, input.file_path ?? '');
    switch (name) {
      case 'bash':
        // The first command enters the project, where a sandbox's shell then stays.
        return this.run(
          'bash',
          ['-c', input.command],
          input.command.startsWith('cd ') ? this.folder : undefined,
        );
      case 'glob':
        return this.search(['--files', '--glob', input.pattern]);
      case 'grep': {
        const shown = input.files_only ? ['--files-with-matches'] : ['-n', `--context=${input.context}`];
        return this.search(['--sort=path', ...shown, '--regexp', input.pattern], input.limit);
      }
      case 'read':
        return path.endsWith('.png')
          ? readFileSync(path)
          : linesOf(readFileSync(path, 'utf8'), input.view_range);
      case 'edit': {
        const parts = readFileSync(path, 'utf8').split(input.old_string);
        if (parts.length !== 2) throw new Error(`${path} does not have ${input.old_string} once.`);
        writeFileSync(path, parts.join(input.new_string));
        return `Edited ${input.file_path}`;
      }
      case 'write':
        mkdirSync(dirname(path), { recursive: true });
        writeFileSync(path, input.content);
        return `Wrote ${input.file_path}`;
    }
  }

  /** Its paths are as long as a sandbox's. */
  private async search(args: string[], limit?: number): Promise<string> {
    const lines = (await this.run(RIPGREP, [...args, '.'])).split('\n', limit);
    return lines.join('\n').replace(/^\./gm, '/workspace/app');
  }
}

function linesOf(content: string, range?: [first: number, last: number]): string {
  if (!range) return content;
  const numbered = content.split('\n').map((line, index) => `${index + 1}\t${line}`);
  return numbered.slice(range[0] - 1, range[1]).join('\n');
}
