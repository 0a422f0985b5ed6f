import { type Command, InvalidArgumentError, Option } from 'commander';
import { examples } from '../examples.js';
import { positive, repeated, SESSION } from '../manage-commands.js';
import { ANSWER_AS_JSON, YES } from '../resources/commands.js';

const EVAL = ['<eval>', 'its id, or "last" for the newest'] as const;

const SAMPLE = `
The file is YAML or JSON:

  repeat: 5
  variants:
    - name: today
    - name: careful
      system: Test your work before you answer.
  cases:
    - name: greeting
      prompt: Make greet.sh print hello.
      files: { greet.sh: echo helo }
      check: test "$(sh greet.sh)" = hello
`;

function share(text: string): number {
  if (!/^(0|0?\.\d+|1(\.0+)?)$/.test(text))
    throw new InvalidArgumentError('It must be from 0 to 1, such as 0.8.');
  return Number(text);
}

function withReport(command: Command): Command {
  return command
    .option('--threshold <share>', 'exit with 7 unless each variant passes this share of its runs', share)
    .option('--junit <path>', 'also write the report there, as JUnit XML')
    .option('--json', 'print the eval, with its report');
}

export function addEval(program: Command): void {
  const command = program
    .command('eval')
    .description('run cases against variants of an agent, and compare them')
    .argument('<file>', 'the cases and the variants')
    .option('--case <name>', 'only this case, where * stands for any text; repeatable', repeated)
    .option('--variant <name>', 'only this variant, likewise', repeated)
    .option('-m, --model <id>', "in place of every variant's own")
    .option('--repeat <count>', 'how often each variant tries each case', positive)
    .option('--concurrency <count>', 'how many runs may be under way at once', positive)
    .option('--budget <dollars>', 'stop once the whole eval has cost this much')
    .option('--dry-run', 'check the file and count its runs, and run nothing')
    .addOption(
      new Option('-d, --detach', "print the eval's id, and leave it to the server").conflicts([
        'junit',
        'threshold',
      ]),
    );
  withReport(command)
    .addHelpText(
      'after',
      SAMPLE +
        examples(
          ['Try a few cases once', "cuttle eval evals.yaml --case 'easy-*' --repeat 1"],
          [
            'In CI, for at most about $5',
            'cuttle eval evals.yaml --budget 5 --threshold 0.8 --junit evals.xml',
          ],
        ),
    )
    .action(async (file, flags) => (await import('./run.js')).runEval(file, flags));
}

export function addEvals(program: Command): void {
  const evals = program.command('evals').description('look at evals and their runs, and save cases for them');

  evals
    .command('list')
    .alias('ls')
    .description('list evals, newest first')
    .option('-L, --limit <count>', 'how many', positive, 30)
    .option('--json', 'print an array')
    .action(async (flags) => (await import('./evals.js')).list(flags));

  withReport(evals.command('show').argument(...EVAL))
    .description("print an eval's report")
    .option('-f, --follow', 'wait until it ends, and exit as `cuttle eval` does')
    .addHelpText('after', examples(['Watch one that was detached', 'cuttle evals show last --follow']))
    .action(async (id, flags) => (await import('./evals.js')).show(id, flags));

  evals
    .command('runs')
    .description("list an eval's runs, with their sessions")
    .argument(...EVAL)
    .option('--case <name>', 'only those of this case')
    .option('--variant <name>', 'only those of this variant')
    .addOption(
      new Option('-s, --status <status...>', 'only these').choices([
        'waiting',
        'running',
        'judging',
        'passed',
        'failed',
        'unjudged',
      ]),
    )
    .option('-v, --verbose', 'show what each check or judge said')
    .option('--json', 'print an array')
    .addHelpText(
      'after',
      examples(['See why runs failed', 'cuttle evals runs last --status failed --verbose']),
    )
    .action(async (id, flags) => (await import('./evals.js')).runs(id, flags));

  evals
    .command('cancel')
    .description('stop an eval. The runs that were judged stay')
    .argument(...EVAL)
    .option(...ANSWER_AS_JSON)
    .action(async (id, flags) => (await import('./evals.js')).cancel(id, flags));

  evals
    .command('delete')
    .alias('rm')
    .description('stop an eval, and delete it with its sessions')
    .argument(...EVAL)
    .option(...YES)
    .option(...ANSWER_AS_JSON)
    .action(async (id, flags) => (await import('./evals.js')).remove(id, flags));

  evals
    .command('save')
    .description('keep an event of a session as a case, and print its id. `cuttle eval-cases` lists them')
    .argument(...SESSION)
    .argument('<name>', 'what an eval file calls it, in "saved"')
    .option(
      '--at <event>',
      'the last event to include: its id, or its number in the console (default: the end)',
    )
    .option('--prompt <text>', 'the message to go on with')
    .addOption(new Option('--check <command>', 'the command that judges a run').conflicts('rubric'))
    .option('--rubric <text|file>', 'what a model judges a run by')
    .option('--json', 'print the saved case')
    .addHelpText(
      'after',
      examples([
        'Keep the step before it went wrong',
        "cuttle evals save last bad-merge --at 41 --check 'npm test'",
      ]),
    )
    .action(async (session, name, flags) => (await import('./evals.js')).save(session, name, flags));
}
