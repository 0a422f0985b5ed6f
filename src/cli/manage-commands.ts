// The commands that look after what a server holds.

import { type Command, InvalidArgumentError, Option } from 'commander';
import { examples } from './examples.js';
import { ANSWER_AS_JSON, addShowAndRemove, YES } from './resources/commands.js';
import { KEYS, type Removal } from './resources/kinds.js';
import { addVisits } from './sessions/visit-commands.js';

export const SESSION = ['<session>', 'its id, or "last" for the newest'] as const;

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function positive(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number, from 1.');
  return Number(text);
}

export function addApply(program: Command): void {
  program
    .command('apply')
    .description('create or update agents and other resources from files')
    .argument('[path...]', 'YAML, JSON or Markdown: a file, a folder, or - for stdin')
    .option('-f, --file <path...>', 'the same as an argument')
    .option('--dry-run', 'show what would change, and change nothing')
    .option('--json', 'print an array of what was done')
    .addHelpText(
      'after',
      `
Each document has a type (agent, environment, deployment, memory_store or vault) and the fields of the API's request
to create one. A path such as agents/reviewer.md also gives the type. A folder with a SKILL.md is a skill.
It is matched by name, and may refer to others by name. A field that it leaves out is reset.

  type: agent
  name: reviewer
  model: claude-sonnet-5-6
  tools: [{ type: agent_toolset_20260401 }]
${examples(
  ['See what would change', 'cuttle apply -f agents.yaml --dry-run'],
  ['Apply every file of a folder, and one more', 'cuttle apply -f agents/ -f nightly.json'],
  ['Fill in variables first', 'envsubst < deployment.yaml | cuttle apply -f -'],
)}`,
    )
    .action(async (paths, flags) => (await import('./apply/apply.js')).apply(paths, flags));
}

export function addSessions(program: Command): void {
  const sessions = program
    .command('sessions')
    .description('list, watch, explain, fork, move and stop sessions')
    .addHelpText(
      'after',
      examples(
        ['See what is running', 'cuttle sessions list --status running'],
        ['Watch the newest session', 'cuttle sessions tail last'],
      ),
    );

  sessions
    .command('list')
    .alias('ls')
    .description('list sessions, newest first, with what each waits for')
    .addOption(
      new Option('-s, --status <status...>', 'only these').choices([
        'running',
        'rescheduling',
        'idle',
        'terminated',
      ]),
    )
    .option('-a, --agent <agent>', 'only those of this agent, by name or id')
    .option('-q, --query <words>', 'only those with all these words in the title or the messages')
    .option('--metadata <key=value...>', 'only those with all these in their metadata')
    .addOption(
      new Option('--attention [reason...]', 'only those that need a person or have failed').choices([
        'approval',
        'tool_result',
        'failed',
        'budget',
      ]),
    )
    .addOption(
      new Option('--sort <time>', 'which time to order by')
        .choices(['created', 'updated'])
        .default('created'),
    )
    .option('--archived', 'include archived sessions')
    .option('-L, --limit <count>', 'how many', positive, 30)
    .option('--json', 'print an array')
    .addHelpText(
      'after',
      examples(
        ["One agent's sessions that are at work", 'cuttle sessions list --agent reviewer --status running'],
        ['Search what was said', 'cuttle sessions list --query "invoice timeout" --sort updated'],
        ['What needs you, or has failed', 'cuttle sessions list --attention'],
        ['Only the ids', "cuttle sessions list --json | jq -r '.[].id'"],
      ),
    )
    .action(async (flags) => (await import('./sessions/list.js')).list(flags));

  sessions
    .command('show')
    .description("show a session's status, agent, usage and last message")
    .argument(...SESSION)
    .option('--json', 'print the session, with its diagnosis and its workflow runs')
    .addHelpText(
      'after',
      examples(['What the newest has cost', 'cuttle sessions show last --json | jq .usage']),
    )
    .action(async (id, flags) => (await import('./sessions/show.js')).show(id, flags));

  sessions
    .command('tail')
    .description("print a session's latest events, and follow it until it is idle")
    .argument(...SESSION)
    .option('-n, --events <count>', 'how many earlier events', positive, 100)
    .option('--all', 'begin at its first event')
    .option('-f, --follow', 'go on after it is idle')
    .option('-v, --verbose', 'show calls and their results whole')
    .option('--json', 'print one event a line')
    .addHelpText(
      'after',
      examples(
        ['Watch the newest session until you stop', 'cuttle sessions tail last -f'],
        ['Find an event to fork at', "cuttle sessions tail last --all --json | jq -r '[.id, .type] | @tsv'"],
      ),
    )
    .action(async (id, flags) => (await import('./sessions/tail.js')).tail(id, flags));

  sessions
    .command('workflow')
    .description("show a workflow run's phases, threads and script")
    .argument(...SESSION)
    .argument('[run]', "a run's id or name. By default, the session's latest")
    .option('--json', 'print the run')
    .addHelpText(
      'after',
      examples(['Save the script of the latest run', 'cuttle sessions workflow last --json | jq -r .script']),
    )
    .action(async (id, run, flags) => (await import('./sessions/workflow.js')).workflow(id, run, flags));

  sessions
    .command('why')
    .description('say what a session waits for, since when, and what to do')
    .argument(...SESSION)
    .option('--json', 'print the diagnosis')
    .addHelpText('after', examples(['Why nothing seems to happen', 'cuttle sessions why last']))
    .action(async (id, flags) => (await import('./sessions/show.js')).why(id, flags));

  sessions
    .command('ports')
    .description("list the ports that a session's sandboxes listen on, with a link to each")
    .argument(...SESSION)
    .option('--json', 'print an array')
    .addHelpText('after', examples(['Find the app that the agent started', 'cuttle sessions ports last']))
    .action(async (id, flags) => (await import('./sessions/ports.js')).ports(id, flags));

  sessions
    .command('forward')
    .description("bring ports of a session's sandbox to localhost, until Ctrl-C")
    .argument(...SESSION)
    .argument('<ports...>', 'LOCAL:REMOTE, or one port for both. A local 0 takes any free port')
    .option('--hand <name>', 'the hand whose ports they are', 'main')
    .addHelpText(
      'after',
      examples(['An app, and its database on another port', 'cuttle sessions forward last 5173 15432:5432']),
    )
    .action(async (id, pairs, flags) => (await import('./sessions/forward.js')).forward(id, pairs, flags));

  sessions
    .command('diff')
    .description("print what changed in a session's files, as a patch for `git apply`")
    .argument(...SESSION)
    .option('--stat', 'list the files, with how many lines were added and removed')
    .option('--from <event>', "an event's id, or its number in the console (default: the start)")
    .option('--to <event>', 'the same (default: the end)')
    .option('--hand <name>', 'whose files (default: main)')
    .option('--path <folder>', 'the folder to compare (default: the only repository, or else /workspace)')
    .option('--include-ignored', 'include what git ignores')
    .option('--include-git', 'include .git folders, which `git apply` refuses')
    .addHelpText(
      'after',
      examples(
        ['Which files the newest session changed', 'cuttle sessions diff last --stat'],
        ['Bring its work into your own clone', 'cuttle sessions diff last | git apply'],
      ),
    )
    .action(async (id, flags) => (await import('./sessions/diff.js')).diff(id, flags));

  sessions
    .command('apply')
    .description("bring a session's changed files into a local folder, and merge them with your own")
    .argument(...SESSION)
    .requiredOption('--dir <folder>', 'the folder that the session had a copy of')
    .option('--again', 'bring all of its changes, and not just those since the last apply')
    .option('--elsewhere', 'allow a folder other than the one that was copied')
    .option('--json', 'print what became of each file')
    .addHelpText('after', examples(['After `cuttle run --dir .`', 'cuttle sessions apply last --dir .']))
    .action(async (id, flags) => (await import('./folder/work.js')).applySession(id, flags));

  addVisits(sessions);

  sessions
    .command('fork')
    .description('start a new session from any event of another, with its files, and print its id')
    .argument(...SESSION)
    .option(
      '--at <event>',
      'the last event to include: its id, or its number in the console (default: the end)',
    )
    .option('--before <call>', 'fork just before this tool call ran: its id, or its number in the console')
    .option('--title <text>', "the fork's title")
    .option('-a, --agent <agent>', 'go on with this agent, by name or id')
    .option('-m, --model <id>', 'go on with this model')
    .option('--harness <name>', 'go on under this harness')
    .option('--wake', 'if it is cut in mid-turn, have the model take that step again')
    .option('--json', 'print the new session')
    .addHelpText(
      'after',
      examples(
        ['Branch off from the end', 'cuttle sessions fork last --title "Second try"'],
        [
          'Retry from a message, with another model',
          'cuttle sessions fork last --at sevt_01... --model claude-opus-5-6 --wake',
        ],
      ),
    )
    .action(async (id, flags) => (await import('./sessions/transfer.js')).fork(id, flags));

  sessions
    .command('export')
    .description('save a session and its files as one archive, and print its path')
    .argument(...SESSION)
    .option('-o, --output <path>', 'a file or a folder, or - for stdout (default: <id>.tar.gz)')
    .option('--force', 'replace the file if it exists')
    .addHelpText(
      'after',
      examples(['Save the newest session', 'cuttle sessions export last -o review.tar.gz']),
    )
    .action(async (id, flags) => (await import('./sessions/transfer.js')).exportSession(id, flags));

  sessions
    .command('import')
    .description('make a session from an archive, and print its id')
    .argument('<file>', 'an export, or - for stdin')
    .option('--environment <environment>', "use this one in place of the archive's, by name or id")
    .option('--vault <vault>', 'attach this vault, by name or id; may be repeated', repeated)
    .option('--json', 'print the new session')
    .addHelpText(
      'after',
      examples(
        ['Import it with credentials', 'cuttle sessions import review.tar.gz --vault github'],
        [
          'Move a session to another server',
          'cuttle sessions export last -o - | CUTTLE_URL=https://... CUTTLE_API_KEY=... cuttle sessions import -',
        ],
      ),
    )
    .action(async (file, flags) => (await import('./sessions/transfer.js')).importSession(file, flags));

  sessions
    .command('interrupt')
    .description('stop what a session is doing')
    .argument(...SESSION)
    .option(...ANSWER_AS_JSON)
    .action(async (id, flags) => (await import('./sessions/endings.js')).interrupt(id, flags));

  const addRemoval = (removal: Removal, description: string): Command =>
    sessions
      .command(removal)
      .description(description)
      .argument(...SESSION)
      .option(...YES)
      .option(...ANSWER_AS_JSON)
      .action(async (id, flags) => (await import('./sessions/endings.js')).remove(removal, id, flags));
  addRemoval('archive', 'end a session for good, and keep it to read');
  addRemoval('delete', 'erase a session, with its events and files').aliases(['remove', 'rm']);
}

/** Gives the group, which also has a command that works on a server's data. */
export function addRetention(program: Command): void {
  program
    .command('retention')
    .description('list the sessions that retention would erase, and erase none')
    .option('--days <number>', "try this many days without activity (default: the server's own time)")
    .option('-n, --limit <count>', 'list at most this many', positive, 50)
    .option('--json', 'print an object')
    .addHelpText('after', examples(['See what a limit of 90 days would erase', 'cuttle retention --days 90']))
    .action(async (flags) => (await import('./retention.js')).showRetention(flags));
}

export function addKeys(program: Command): Command {
  const keys = program
    .command('keys')
    .description('list, create and revoke API keys, or change the master key')
    .addHelpText(
      'after',
      examples(
        ['Make a key for a program', 'cuttle keys create ci'],
        ['Take it back', 'cuttle keys revoke ci'],
      ),
    );

  keys
    .command('list', { isDefault: true })
    .alias('ls')
    .description('list API keys, without their secrets')
    .option('--workspace <workspace>', 'only those of this workspace, by name or id')
    .option('--revoked', 'include revoked keys')
    .option('--json', 'print an array')
    .addHelpText('after', examples(["One workspace's keys", 'cuttle keys list --workspace Research']))
    .action(async (flags) => (await import('./api-keys.js')).listKeys(flags));

  keys
    .command('create')
    .description('make an API key, and print its secret, once')
    .argument('<name>', 'what it is for')
    .addOption(
      new Option('--role <role>', 'what it may do (default: member, unless you are read-only)').choices([
        'admin',
        'member',
        'read_only',
      ]),
    )
    .option('--expires-in <days>', 'make it stop working after so many days', positive)
    .option('--shared', 'make it belong to nobody, so that it outlasts your own access (admins only)')
    .option('--workspace <workspace>', "its workspace, by name or id (default: your key's)")
    .option('--rate-limit <count>', 'the most requests it may make in a minute', positive)
    .option('--json', 'print the key, with its secret')
    .addHelpText(
      'after',
      examples(['A key that can only watch', 'KEY=$(cuttle keys create dashboard --role read_only)']),
    )
    .action(async (name, flags) => (await import('./api-keys.js')).createKey(name, flags));

  keys
    .command('revoke')
    .description('stop an API key at once')
    .argument('<key>', 'its name or id')
    .option('--json', "print the server's answer")
    .addHelpText('after', examples(['Revoke it by name', 'cuttle keys revoke dashboard']))
    .action(async (key, flags) => (await import('./api-keys.js')).revokeKey(key, flags));
  addShowAndRemove(keys, KEYS);
  return keys;
}

export function addAudit(program: Command): void {
  program
    .command('audit')
    .description('list or export the audit log: who did what, newest first')
    .option('--actor <id>', 'only what this person, key or deployment did')
    .option('--action <action>', 'only this action, such as session_deleted')
    .option('--resource <id>', 'only what was done to this')
    .option('--session <id>', 'only what concerns this session, or "last" for the newest')
    .option('--since <time>', 'from this date, or this long ago, such as 7d')
    .option('--until <time>', 'before this date, or this long ago')
    .option('--workspace <workspace>', 'of this workspace, by name or id')
    .option('-L, --limit <count>', 'how many', positive, 30)
    .addOption(
      new Option('--export <format>', 'print every record that matches')
        .choices(['csv', 'jsonl'])
        .conflicts(['json', 'limit']),
    )
    .option('--json', 'print an array')
    .addHelpText(
      'after',
      examples(
        ['See who deleted sessions this week', 'cuttle audit --action session_deleted --since 7d'],
        ['Save the whole log for a spreadsheet', 'cuttle audit --export csv > audit.csv'],
      ),
    )
    .action(async (flags) => (await import('./audit.js')).audit(flags));
}

export function addDoctor(program: Command): Command {
  return program
    .command('doctor')
    .description('check the sandbox, the database and the model, and print the fix for each failure')
    .option('-m, --model <id...>', "try these (default: the config file's, and the default provider)")
    .option('--deep', 'also read every checkpoint, upload and skill, and name any that is damaged')
    .option('--json', 'print an array of the checks')
    .addHelpText(
      'after',
      `
It reads the same CUTTLE_* variables as \`cuttle serve\`, and is safe beside a running server.
It asks each model for one word, which the provider charges for. It exits with 1 if a check fails.
${examples(
  ['Check this machine', 'cuttle doctor'],
  ['Check a config file and one of its models', 'cuttle doctor --config cuttle.yaml --model local'],
  ['Check another server', 'CUTTLE_URL=https://... CUTTLE_API_KEY=... cuttle doctor'],
)}`,
    )
    .action(async (flags) => (await import('./doctor/doctor.js')).doctor(flags));
}
