// The commands that go into a session's sandbox.

import type { Command } from 'commander';
import { examples } from '../examples.js';

const SESSION = ['<session>', 'its id, or "last" for the newest'] as const;
const HAND = ['--hand <name>', 'whose sandbox (default: main)'] as const;

export function addVisits(sessions: Command): void {
  sessions
    .command('shell')
    .description("open a shell in a session's sandbox")
    .argument(...SESSION)
    .option(...HAND)
    .addHelpText('after', examples(['Look around in the newest session', 'cuttle sessions shell last']))
    .action(async (id, flags) => (await import('./exec.js')).shell(id, flags));

  sessions
    .command('exec')
    .description("run a program in a session's sandbox, and exit with its code")
    .argument(...SESSION)
    .argument('<command...>', 'the program and its arguments, after --')
    .option('-t, --tty', 'give it a terminal')
    .option(...HAND)
    .addHelpText(
      'after',
      examples(
        ['Run the tests', 'cuttle sessions exec last -- npm test'],
        ['Use a pipe in the sandbox', "cuttle sessions exec last -- bash -c 'ps aux | grep node'"],
      ),
    )
    .action(async (id, command, flags) => (await import('./exec.js')).exec(id, command, flags));

  sessions
    .command('cp')
    .description("copy a file or a folder into or out of a session's sandbox")
    .argument('<source>', 'a local path, or SESSION:PATH')
    .argument('<target>', 'the other of the two')
    .option(...HAND)
    .addHelpText(
      'after',
      examples(
        ['Give the agent a file', 'cuttle sessions cp data.csv last:/workspace'],
        ['Fetch a folder', 'cuttle sessions cp last:dist ./dist'],
      ),
    )
    .action(async (source, target, flags) => (await import('./copy.js')).copy(source, target, flags));

  sessions
    .command('visits')
    .description(
      'list the shells, commands and copies that people ran in a session, or print what one showed',
    )
    .argument(...SESSION)
    .argument('[visit]', 'its id, or "last" for the newest')
    .option('--json', 'print the records')
    .addHelpText('after', examples(['What the last shell showed', 'cuttle sessions visits last last']))
    .action(async (id, visit, flags) => (await import('./visits.js')).visits(id, visit, flags));
}
