// What a model is told about where its tools run.

import { UPLOADS_DIR } from '../runner/protocol.js';
import { type Recipe, traitsOf } from '../session/held-hand.js';
import type { AttachedStore } from '../wire/memory.js';
import { HOST_SYSTEM, STANDARD_SYSTEM, systemName } from '../wire/systems.js';
import type { HandOffer } from './hand.js';
import { packageLists } from './setup/managers.js';

const SANDBOX = [
  'The working directory is /workspace. Put deliverables in /mnt/session/outputs.',
  'Its only way out is an HTTP proxy, which curl, git, npm, pip and Node use by themselves.',
];

const SURVIVES =
  'Your files last for the whole session, except those in /tmp. Running processes may be ended between turns.';
const PROJECTS =
  "If a project has an AGENTS.md or CLAUDE.md that no tool's result has shown you, read it before you change anything there.";

const HOSTS_SYSTEM = 'You have no root, so install what you need with pip or npm, or in your home folder.';
const OWN_SYSTEM =
  'The system is yours alone: sudo needs no password, and what you install is kept. There is no init, so start a service with `sudo service`.';
const STANDARD_TOOLS =
  'It is Debian, and has apt, Python with the usual data, chart and office libraries, Node, a C and C++ toolchain, and git with LFS.';

const MEMORY =
  'Each folder below is a memory store, which outlasts this session and which others may change too. Look there for ' +
  'what bears on your task. What you write in a writable one is saved after each call: keep to UTF-8 text files of ' +
  'at most 100 kB, and read a file just before you rewrite it. If a folder is missing, its store cannot be reached: say so.';

export function instructionsFor([main, ...others]: HandOffer[]): string {
  if (!main) return '';
  if (others.length === 0 && !main.tools) return `Your tools run ${whereabouts(main.recipe)}`;
  const describe = ({ name, recipe, tools }: HandOffer): string =>
    `## ${name} (${recipe.description})\n${tools ? `Its tools have names that begin ${name}__.` : `Tools run ${whereabouts(recipe)}`}`;
  const hands = [main, ...others];
  const byDefault = main.tools ? '' : `, and by default on ${main.name}`;
  const choice = hands.some(({ tools }) => !tools)
    ? ` A tool that takes \`hand\` runs on the one that you name${byDefault}.`
    : '';
  return [
    `# Hands\nEach hand is a separate place, with its own files, processes and network.${choice}`,
    ...hands.map(describe),
  ].join('\n\n');
}

function whereabouts(recipe: Recipe): string {
  return placeOf(recipe) + memoryInstructions(recipe.memoryStores);
}

function placeOf({ config, system = HOST_SYSTEM, resources, files = [], vaultIds }: Recipe): string {
  const { sandbox } = traitsOf({ config });
  if (!sandbox)
    return `on a machine of the user's. Give paths relative to the working directory, or find it with pwd.\n${PROJECTS}`;
  const { networking, memory_mb, cpus } = sandbox;
  const allowed = networking.type === 'limited' && [
    ...networking.allowed_hosts,
    ...(networking.allow_package_managers ? ['package registries'] : []),
  ];
  return [
    `in a Linux sandbox, as an ordinary user. ${SANDBOX.join('\n')}`,
    system === HOST_SYSTEM ? HOSTS_SYSTEM : OWN_SYSTEM,
    systemName(system) === STANDARD_SYSTEM && STANDARD_TOOLS,
    allowed
      ? `The proxy reaches only: ${allowed.join(', ') || 'no host'}.`
      : 'The proxy reaches any public host.',
    SURVIVES,
    PROJECTS,
    memory_mb && `It has up to ${memory_mb} MB of memory, whatever \`free\` says.`,
    cpus && `Its CPU time is limited to that of ${cpus} ${cpus === 1 ? 'core' : 'cores'}.`,
    ...packageLists({ config }).map(
      ({ manager, names }) => `It comes with these ${manager} packages: ${names.join(', ').slice(0, 2000)}`,
    ),
    ...resources.map(({ url, mount_path }) => `When it starts, it tries to clone ${url} at ${mount_path}.`),
    resources.length > 0 &&
      'If a clone fails, or there is no git, your first result there says so. git pull and git push need no credentials. ' +
        'Old versions of files are fetched one by one, so run `git fetch-history PATH` before a long blame or log -p.',
    files.length > 0 && `The user's files are in ${UPLOADS_DIR}, which is read-only. Copy one to change it.`,
    vaultIds.length > 0 &&
      'A variable whose value begins ANTHROPIC_SECRET_PLACEHOLDER_ stands for a secret. Use it as you would the secret: the proxy swaps it in.',
  ]
    .filter(Boolean)
    .join('\n');
}

/** What a model is told about a hand's memory stores, to follow the rest. */
function memoryInstructions(stores: AttachedStore[] = []): string {
  const describe = ({ name, mount_path, access, description, instructions }: AttachedStore): string[] => [
    `- ${mount_path} (${access === 'read_only' ? 'read-only' : 'writable'}): ${name}`,
    ...(description ? [`  Description: ${description}`] : []),
    ...(instructions ? [`  Instructions: ${instructions}`] : []),
  ];
  return stores.length === 0 ? '' : [`\n\n${MEMORY}`, ...stores.flatMap(describe)].join('\n');
}
