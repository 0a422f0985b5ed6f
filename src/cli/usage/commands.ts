import { type Command, Option } from 'commander';
import { examples } from '../examples.js';

const WORKSPACE = ['--workspace <workspace>', "by name or id (default: your key's)"] as const;

export function addUsage(program: Command): void {
  program
    .command('usage')
    .description('show tokens and cost, by day, agent, model, actor or deployment')
    .addOption(
      new Option('--by <group>', 'what to group by')
        .choices(['day', 'agent', 'model', 'actor', 'deployment'])
        .default('day'),
    )
    .option('--from <date>', "the first day, in UTC (default: the first of the last day's month)")
    .option('--to <date>', 'the last day (default: today)')
    .option(...WORKSPACE)
    .addOption(new Option('--csv', 'print it for a spreadsheet').conflicts('json'))
    .option('--json', 'print the report')
    .addHelpText(
      'after',
      examples(
        ['Who has spent what in this month', 'cuttle usage --by actor'],
        ['January, for a spreadsheet', 'cuttle usage --by agent --to 2027-01-31 --csv > january.csv'],
      ),
    )
    .action(async (flags) => (await import('./usage.js')).showUsage(flags));

  const limits = program.command('limits').description('list and set monthly limits on spending');
  limits
    .command('list', { isDefault: true })
    .alias('ls')
    .description('list the limits of a workspace, its keys and its people, with what is spent of each')
    .option(...WORKSPACE)
    .option('--json', 'print an array')
    .action(async (flags) => (await import('./limits.js')).listLimits(flags));
  limits
    .command('set')
    .description('set or remove the monthly limit of a workspace, a key or a person')
    .argument('<dollars>', 'such as 500 or 12.50, or "none" to remove it')
    .option(...WORKSPACE)
    .addOption(new Option('--key <key>', 'limit this key, by name or id').conflicts('workspace'))
    .addOption(
      new Option('--person <person>', 'limit them in the workspace, by email, name or id').conflicts('key'),
    )
    .option('--json', 'print the limit')
    .addHelpText(
      'after',
      examples(
        ['At most $500 a month for a workspace', 'cuttle limits set 500 --workspace Research'],
        ["Remove a key's limit", 'cuttle limits set none --key ci'],
      ),
    )
    .action(async (amount, flags) => (await import('./limits.js')).setLimit(amount, flags));
}
