import type { Command } from 'commander';
import { DEFAULT_OUTPUTS } from '../defaults.js';
import { examples } from '../examples.js';

const each = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function withSessionOptions(command: Command): Command {
  return command
    .option('-a, --agent <name|id>', 'the agent (default: "default", made on first use)')
    .option('-e, --environment <name|id>', 'its environment (default: "default", likewise)')
    .option('-m, --model <id>', "in place of the agent's own")
    .option('--harness <name>', "the loop that runs it, such as claude-code, in place of the agent's own")
    .option('--vault <name|id>', 'let the agent use the credentials in this vault; repeatable', each)
    .option('--memory <name|id>', 'mount this memory store; repeatable', each)
    .option('--budget <dollars>', 'stop once the session has cost this much')
    .option('-y, --yes', 'allow every call that asks for approval');
}

function withWorkOptions(command: Command): Command {
  return withSessionOptions(command)
    .option('--dir <folder>', 'work on a copy of this folder, and show what changed at the end')
    .option('--apply', 'apply those changes to the folder without asking')
    .option(
      '-r, --repo <url[#branch]>',
      'clone this into the sandbox, with the token in CUTTLE_REPO_TOKEN if any; repeatable',
      each,
    )
    .option('-f, --file <path>', 'give the agent this file; repeatable', each)
    .option('--async-tools', 'let the agent run scripts, and take messages while its calls are open')
    .option('--rubric <text|file>', 'have a grader check the work against this, and ask for revisions')
    .option('-d, --detach', "print the session's id, and leave it to the server")
    .option('-o, --output <folder>', 'where to save what the agent delivers', DEFAULT_OUTPUTS)
    .option('-v, --verbose', 'show calls and their results whole');
}

export function addAgentCommands(program: Command): void {
  program.commandsGroup('Put an agent to work:');

  withWorkOptions(program.command('run').argument('[task...]', 'what to do; "-", or nothing, reads stdin'))
    .description('give an agent a task, and watch it work')
    .option('--json', 'print each event as a line of JSON, and then the result')
    .addHelpText(
      'after',
      examples(
        [
          'Work on a file. What the agent delivers is saved in ./outputs',
          'cuttle run "Chart the sales by month" --file sales.csv',
        ],
        [
          'Work on a copy of this folder, and apply the changes',
          'cuttle run "Fix the failing test" --dir . --apply',
        ],
        ['Work in a repository', 'cuttle run "Why do the tests fail?" --repo owner/name#main'],
        [
          'Add stdin to the task, and keep only what the agent says',
          'git diff | cuttle run "Review this change" - > review.md',
        ],
        [
          'Work until a grader is satisfied, for at most about $2',
          'cuttle run "Write the release notes" --rubric rubric.md --budget 2',
        ],
        ['Leave a task to a running server', 'cuttle run "Upgrade React" --repo owner/name --detach'],
        [
          "Use another vendor's model, with its key in OPENAI_API_KEY",
          'cuttle run --model openai/gpt-6.1-sol "Say hello"',
        ],
        [
          'With no model key: the model "scripted" runs lines that begin with "$ "',
          "cuttle run --model scripted '$ uname -a'",
        ],
      ),
    )
    .action(async (words, flags) => (await import('./run.js')).run(words, flags));

  withWorkOptions(
    program.command('chat').argument('[session]', 'a session to carry on with: its id, or "last"'),
  )
    .description('talk to an agent, and approve what it does')
    .addHelpText(
      'after',
      `\nIn a chat, /help lists the commands and the keys.\n${examples(
        ['Work on a copy of this folder', 'cuttle chat --dir .'],
        ['Start a session in a repository', 'cuttle chat --repo owner/name'],
        ['Talk to an agent of your own', 'cuttle chat --agent reviewer'],
        ['Carry on with a session, or answer what it waits for', 'cuttle chat last'],
      )}`,
    )
    .action(async (id, flags) => (await import('./chat.js')).chat(id, flags));

  withSessionOptions(program.command('acp'))
    .description('be the agent of an editor, such as Zed or a JetBrains IDE')
    .addHelpText(
      'after',
      `\nThe editor runs this, and speaks the Agent Client Protocol on its stdin and stdout.\n${examples(
        ["The command to put in the editor's settings", 'cuttle acp'],
        [
          'With an agent of your own, and a budget for each session',
          'cuttle acp --agent reviewer --budget 5',
        ],
      )}`,
    )
    .action(async (flags) => (await import('../acp/acp.js')).serveEditor(flags, program.version() ?? ''));

  program
    .command('demo')
    .description('watch a task outlive its server and its sandbox')
    .addHelpText('after', examples(['It needs no key, and uses a server and data of its own', 'cuttle demo']))
    .action(async () => (await import('../demo/demo.js')).demo());

  program
    .command('console')
    .description('print a one-time link that signs you in to the console')
    .option('--json', 'print the link and its expiry as JSON')
    .addHelpText(
      'after',
      examples(
        ['Open the console', 'xdg-open "$(cuttle console)"'],
        [
          'Sign in to another server, with the rights of this key',
          'CUTTLE_URL=https://cuttle.example.com CUTTLE_API_KEY=… cuttle console',
        ],
      ),
    )
    .action(async (flags) => (await import('../sign-in-link.js')).printSignInLink(flags));
}
