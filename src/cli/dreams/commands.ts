import { type Command, Option } from 'commander';
import { examples } from '../examples.js';
import { positive } from '../manage-commands.js';
import { ANSWER_AS_JSON, YES } from '../resources/commands.js';

const DREAM = ['<dream>', 'its id, or "last" for the newest'] as const;

function withWaiting(command: Command): Command {
  return command
    .option('-w, --wait', 'wait until it ends, and exit with 1 unless it completed')
    .addOption(
      new Option('-f, --follow', 'wait, and show what it does').implies({ wait: true }).conflicts('json'),
    )
    .option('--json', 'print the dream');
}

export function addDreams(program: Command): void {
  const dreams = program.command('dreams').description('tidy a memory store, with what past sessions show');

  const create = dreams
    .command('create')
    .description('start a dream, and print its id')
    .argument('<memory-store>', 'its name or id')
    .argument('[session...]', 'the sessions to read, by id, or "last" for the newest')
    .option('--recent <count>', 'also read the newest sessions that had this store', positive)
    .option('-m, --model <id>', 'the model that does the work')
    .option('-i, --instructions <text>', 'what to look for, keep or leave out')
    .option('--in-place', 'change the store itself, and not a copy of it');
  withWaiting(create)
    .addHelpText(
      'after',
      examples(
        ['Tidy a copy of a store, and watch', 'cuttle dreams create notes --recent 20 --follow'],
        ['Fold one session into the store itself', 'cuttle dreams create notes last --in-place --wait'],
      ),
    )
    .action(async (store, sessions, flags) => (await import('./create.js')).create(store, sessions, flags));

  dreams
    .command('list')
    .alias('ls')
    .description('list dreams, newest first')
    .addOption(
      new Option('-s, --status <status...>', 'only these').choices([
        'pending',
        'running',
        'completed',
        'failed',
        'canceled',
      ]),
    )
    .option('--archived', 'include archived dreams')
    .option('-L, --limit <count>', 'how many', positive, 30)
    .option('--json', 'print an array')
    .action(async (flags) => (await import('./dreams.js')).list(flags));

  withWaiting(
    dreams
      .command('show')
      .description("show a dream's status, output and usage")
      .argument(...DREAM),
  ).action(async (id, flags) => (await import('./dreams.js')).show(id, flags));

  dreams
    .command('cancel')
    .description('stop a dream. What it has written stays')
    .argument(...DREAM)
    .option(...ANSWER_AS_JSON)
    .action(async (id, flags) => (await import('./dreams.js')).cancel(id, flags));

  dreams
    .command('archive')
    .description('take a dream that has ended off the list, for good')
    .argument(...DREAM)
    .option(...YES)
    .option(...ANSWER_AS_JSON)
    .action(async (id, flags) => (await import('./dreams.js')).archive(id, flags));
}
