// A command for each kind of resource. The top level's help names them in one paragraph.

import type { Command } from 'commander';
import { examples } from '../examples.js';
import { CREDENTIALS, KINDS, type Removal, type ResourceKind, VAULTS } from './kinds.js';

export const YES = ['-y, --yes', 'do not ask first'] as const;
export const ANSWER_AS_JSON = ['--json', "print the server's answer"] as const;

const HELP = `
Resources, each with list, show and remove, as in \`cuttle agents list\`:
  ${KINDS.map(({ plural }) => plural)
    .join(', ')
    .replace(/(.{1,76})(?: |$)/g, '$1\n  ')
    .trim()}`;

export function addResources(program: Command): void {
  program.addHelpText('after', HELP);
  for (const kind of KINDS) {
    const group = program
      .command(kind.plural, { hidden: true })
      .description(`list, show and remove ${kind.plural.replace('-', ' ')}`);
    addList(group, kind);
    addShowAndRemove(group, kind);
    if (kind === VAULTS) addCreateVault(group);
    if (kind === VAULTS) addConnect(group);
    if (kind === CREDENTIALS) addSetSecret(group);
  }
}

function addList(group: Command, kind: ResourceKind): void {
  const list = subcommand(group, 'list', [kind.parent]).alias('ls').description('list them');
  if (kind.archive) list.option('--archived', 'include those that are archived');
  list
    .option('--json', 'print an array')
    .action(async () => (await import('./resources.js')).list(kind, list.args, list.opts()));
}

export function addShowAndRemove(group: Command, kind: ResourceKind): void {
  const show = subcommand(group, 'show', [kind.parent, kind])
    .description('show all its fields')
    .option('--json', 'print it as JSON')
    .action(async (): Promise<void> => (await import('./resources.js')).show(kind, show.args, show.opts()));

  const addRemoval = (name: string, removal: Removal): Command => {
    const command = subcommand(group, name, [kind.parent, kind])
      .description(`${removal} one, for good. ${kind[removal]}`)
      .option(...YES)
      .option(...ANSWER_AS_JSON);
    return command.action(async () =>
      (await import('./resources.js')).remove(kind, removal, command.args, command.opts()),
    );
  };
  const removal = kind.delete ? 'delete' : 'archive';
  addRemoval('remove', removal).aliases(['rm', removal]);
  if (kind.delete && kind.archive) addRemoval('archive', 'archive');
}

/** It takes one argument for each of these kinds. */
function subcommand(group: Command, name: string, kinds: (ResourceKind | undefined)[]): Command {
  const command = group.command(name);
  for (const kind of kinds) if (kind) command.argument(`<${kind.noun.replace(' ', '-')}>`, 'its name or id');
  return command;
}

function addCreateVault(vaults: Command): void {
  vaults
    .command('create')
    .description('make an empty vault, and print its id. `cuttle credentials set` puts a secret in it')
    .argument('<name>', 'what to call it')
    .option('--private', 'let nobody else use it, or steer a session that holds it')
    .option('--json', 'print the vault')
    .action(async (name, flags) => (await import('./secrets.js')).createVault(name, flags));
}

function addConnect(vaults: Command): void {
  vaults
    .command('connect')
    .description("sign in to an MCP server in a browser, put its token in a vault, and print the vault's id")
    .argument('<url>', "the MCP server's URL")
    .option('--vault <name|id>', 'where the token goes. By default, a vault that is private to you')
    .option('--scope <scopes>', 'what to ask for, with spaces between. By default, what the server asks for')
    .option('--client-id <id>', 'an OAuth client that you registered yourself')
    .option('--with-secret', "ask for that client's secret, or read it from stdin")
    .option('--port <port>', 'where on this machine the browser comes back to')
    .option('--json', 'print the credential, without its secret')
    .addHelpText(
      'after',
      examples([
        'Connect a server, or connect it again',
        'cuttle vaults connect https://mcp.example.com/mcp',
      ]),
    )
    .action(async (url, flags) => (await import('./connect-server.js')).connectServer(url, flags));
}

function addSetSecret(credentials: Command): void {
  credentials
    .command('set')
    .description('put a secret in a vault, or replace it. It is typed unseen, or read from stdin')
    .argument('<vault>', 'its name or id')
    .argument('<for>', "the name of an environment variable, or an MCP server's URL")
    .option('--host <host...>', "where a variable's secret may be sent")
    .option('--any-host', "let a variable's secret be sent anywhere")
    .option('--json', 'print the credential, without its secret')
    .addHelpText(
      'after',
      examples(
        ['Type a token for an MCP server', 'cuttle credentials set work https://mcp.example.com/mcp'],
        [
          'Give sandboxes a variable, from another program',
          'gh auth token | cuttle credentials set work GH_TOKEN --host api.github.com',
        ],
      ),
    )
    .action(async (vault, target, flags) => (await import('./secrets.js')).setSecret(vault, target, flags));
}
