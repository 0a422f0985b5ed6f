// The commands for signing in, and for those who have.

import type { Command } from 'commander';
import { examples } from '../examples.js';
import { ANSWER_AS_JSON, YES } from '../resources/commands.js';

const PERSON = ['<person>', 'their id, email or name'] as const;

export function addPeople(program: Command): void {
  program
    .command('login')
    .description("sign in with a server's provider, so that other commands go there as you")
    .argument('[url]', 'the server (default: CUTTLE_URL, or the one that you last signed in to)')
    .option('--workspace <workspace>', 'the one to work in, by name or id, if you have several')
    .addHelpText('after', examples(['Sign in, also over SSH', 'cuttle login https://cuttle.example.com']))
    .action(async (url, flags) => (await import('./login.js')).login(url, flags));
  program
    .command('logout')
    .description('end your sign-in, and forget it')
    .addHelpText('after', examples(['Sign out of the server that commands go to', 'cuttle logout']))
    .action(async () => (await import('./login.js')).logout());
  program
    .command('switch')
    .description('move your sign-in to another of your workspaces')
    .argument('<workspace>', 'its name or id')
    .addHelpText('after', examples(['Work in another workspace', 'cuttle switch Research']))
    .action(async (workspace) => (await import('./login.js')).switchWorkspace(workspace));
  program
    .command('whoami')
    .description('say which server commands go to, and who you are there')
    .option(...ANSWER_AS_JSON)
    .addHelpText('after', examples(['See your role and your workspaces', 'cuttle whoami']))
    .action(async (flags) => (await import('./login.js')).whoami(flags));

  const people = program
    .command('people')
    .description('list those who have signed in, remove one, or let one back')
    .addHelpText('after', examples(['End all of their access', 'cuttle people remove name@example.com']));
  people
    .command('list', { isDefault: true })
    .alias('ls')
    .description('list them, with their workspaces and roles')
    .option('--removed', 'include those who were removed')
    .option('--json', 'print an array')
    .action(async (flags) => (await import('./people.js')).listPeople(flags));
  people
    .command('remove')
    .alias('rm')
    .description('end their sign-ins, keys and streams, and keep them from signing in')
    .argument(...PERSON)
    .option(...YES)
    .option(...ANSWER_AS_JSON)
    .action(async (person, flags) => (await import('./people.js')).removePerson(person, flags));
  people
    .command('restore')
    .description('let someone who was removed sign in again')
    .argument(...PERSON)
    .option(...ANSWER_AS_JSON)
    .action(async (person, flags) => (await import('./people.js')).restorePerson(person, flags));
}
