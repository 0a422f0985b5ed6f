import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { SETTINGS, type SettingName } from '../config/setting-names.js';
import { messageOf } from '../wire/errors.js';
import { addAgentCommands } from './agent/commands.js';
import { addDreams } from './dreams/commands.js';
import { addEval, addEvals } from './evals/commands.js';
import { examples } from './examples.js';
import { EXIT, exit, failureOf, isExiting, printFailure } from './exit.js';
import { addApply, addAudit, addDoctor, addKeys, addRetention, addSessions } from './manage-commands.js';
import { addPeople } from './people/commands.js';
import { addResources } from './resources/commands.js';
import { safe } from './safe-text.js';
import { addUsage } from './usage/commands.js';

const { version, description }: { version: string; description: string } = createRequire(import.meta.url)(
  'cuttle/package.json',
);

const program = new Command('cuttle')
  .description(description)
  .version(version)
  .showHelpAfterError('Add --help for the options and examples.')
  .configureOutput({ outputError: (text, write) => write(safe(text)) })
  .hook('preAction', async (_, command) => {
    if (command.name() !== 'serve') (await import('./compile-cache.js')).useCompileCache();
  })
  .exitOverride();

function withSettings(command: Command, settings: (typeof SETTINGS)[SettingName][]): Command {
  for (const { flag, variable, description } of settings)
    command.option(`${flag} <value>`, `${description} [${variable}]`);
  return command;
}

// Each command loads its code when it runs, so that help is instant. A group of client commands is
// declared in a file of its own, which imports only `examples`, and is added here.

addAgentCommands(program);
addEval(program);

program.commandsGroup('Manage:');
addSessions(program);
addDreams(program);
addEvals(program);
addUsage(program);
addApply(program);
addResources(program);
addAudit(program);
addRetention(program);
withSettings(addKeys(program).command('rotate-master'), [
  SETTINGS.dataDir,
  SETTINGS.databaseUrl,
  SETTINGS.masterKey,
])
  .description(
    'encrypt every secret with a new master key (CUTTLE_NEW_MASTER_KEY, or a new one), while no server runs',
  )
  .addHelpText(
    'after',
    examples(['Make a new master key, and save it in the data folder', 'cuttle keys rotate-master']),
  )
  .action(async (flags) => (await import('./rotate-master.js')).rotateMaster(flags));

program.commandsGroup('Work in a team:');
addPeople(program);

program.commandsGroup('Run a server:');

withSettings(program.command('serve'), Object.values(SETTINGS))
  .description('run the server')
  .addOption(new Option('--temporary').hideHelp())
  .addHelpText(
    'after',
    examples(
      ['Serve on port 4747, with a real model', 'CUTTLE_MODEL_API_KEY=sk-ant-... cuttle serve'],
      ['Keep a second server apart', 'cuttle serve --port 4848 --data-dir ./data'],
    ),
  )
  .action(async (flags) => {
    const { serve, serveTemporarily } = await (await import('./load-server.js')).loadServer();
    return flags.temporary ? serveTemporarily(flags) : serve(flags);
  });

withSettings(
  program
    .command('worker')
    .option('--url <value>', 'the Cuttle server to dial [CUTTLE_URL]')
    .option('--mcp <command>', 'serve the tools of this stdio MCP server, in place of sandboxes'),
  [SETTINGS.dataDir, SETTINGS.sandbox, SETTINGS.allowPrivateHosts, SETTINGS.config, SETTINGS.logLevel],
)
  .description('serve the self-hosted environment whose key is in CUTTLE_ENVIRONMENT_KEY, from this machine')
  .addHelpText(
    'after',
    examples([
      'Run sandboxes on this machine, for a server elsewhere',
      'CUTTLE_ENVIRONMENT_KEY=… cuttle worker --url https://cuttle.example.com',
    ]),
  )
  .action(async (flags) => (await import('./worker.js')).runWorker(flags));

withSettings(addDoctor(program), [SETTINGS.dataDir, SETTINGS.sandbox, SETTINGS.config]);

const ALLOW_DAMAGE = ['--allow-damage', 'if stored files are damaged, name them and copy the rest'] as const;

withSettings(program.command('backup <folder>'), [SETTINGS.dataDir])
  .description('copy the data to a new folder, whether or not a server is running')
  .option(...ALLOW_DAMAGE)
  .addHelpText('after', examples(['Back up the local server', 'cuttle backup ~/backups/monday']))
  .action(async (folder, { allowDamage, ...flags }) =>
    (await import('./backup.js')).backup(folder, flags, allowDamage),
  );

withSettings(program.command('restore <folder>'), [SETTINGS.dataDir])
  .description('fill an empty data folder from a backup')
  .option(...ALLOW_DAMAGE)
  .addHelpText(
    'after',
    examples(['Restore into a new folder', 'cuttle restore ~/backups/monday --data-dir ~/restored']),
  )
  .action(async (folder, { allowDamage, ...flags }) =>
    (await import('./backup.js')).restore(folder, flags, allowDamage),
  );

withSettings(program.command('migrate').option(...ALLOW_DAMAGE), [
  SETTINGS.dataDir,
  SETTINGS.databaseUrl,
  SETTINGS.blobUrl,
  SETTINGS.apiKey,
  SETTINGS.masterKey,
  SETTINGS.config,
])
  .description("copy a stopped server's data into a cluster's empty database and its blobs")
  .addHelpText(
    'after',
    examples([
      'Move to PostgreSQL and S3',
      'cuttle migrate --database-url postgres://db/cuttle --blob-url s3://bucket/cuttle',
    ]),
  )
  .action(async ({ allowDamage, ...flags }) => (await import('./migrate.js')).migrate(flags, allowDamage));

withSettings(program.command('rootfs [file]'), [SETTINGS.cacheDir, SETTINGS.dataDir])
  .description('build the standard system for bubblewrap sandboxes, or make one from an image')
  .option('--from <image>', 'pull this image, or load this file')
  .option('--name <name>', 'what environments call it, in config.image')
  .option('--max-gb <number>', 'refuse an image that takes more, downloaded and unpacked', '50')
  .addOption(new Option('--list', 'list the builds').conflicts(['from', 'save', 'remove']))
  .addOption(new Option('--save <id>', 'write a build to the file, for another machine').conflicts('from'))
  .addOption(new Option('--remove <id>', 'delete a build').conflicts(['from', 'save']))
  .option('--force', 'delete it even if a sandbox is running on it')
  .addOption(new Option('--bootstrapped <tar>').hideHelp())
  .addHelpText(
    'after',
    examples(
      ['Build the standard system, or bring it up to date', 'cuttle rootfs'],
      ['Make a system from an image', 'cuttle rootfs --from docker.io/library/golang:1.24 --name go'],
      ['Copy a build for another node', 'cuttle rootfs --save standard standard.tar'],
    ),
  )
  .action(async (file, options) => (await import('./rootfs.js')).rootfs(file, options));

// Commander's own looks only at the first name.
program
  .command('help [command...]')
  .helpGroup('Commands:')
  .description("print a command's options, with examples")
  .action((names: string[]) => {
    const subcommand = (parent: Command, name: string): Command =>
      parent.commands.find((each) => [each.name(), ...each.aliases()].includes(name)) ??
      parent.error(`error: unknown command '${names.join(' ')}'`);
    names.reduce(subcommand, program).help();
  });

/** A command fails by throwing, or by setting `process.exitCode` if it has said why itself. */
async function main(): Promise<number> {
  try {
    await program.parseAsync();
    return Number(process.exitCode ?? EXIT.ok);
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    const failure = failureOf(error);
    if (!isExiting()) printFailure(safe(messageOf(failure ?? error)));
    return failure?.exitCode ?? EXIT.failed;
  }
}

void main().then(exit);
