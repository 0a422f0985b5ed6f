import { stderrLogger } from '../base/logger.js';
import { readConfig } from '../config/config.js';
import { clusterOf } from '../config/settings.js';
import { type Server, startServer } from '../server/server.js';
import { DataDirInUseError } from '../store/data-dir.js';
import { messageOf } from '../wire/errors.js';
import { type ListedSource, readyModels } from '../wire/model-sources.js';
import { publishAddress, type ServerAddress } from './server-address.js';
import { asUsageError, type Flags, settingsFromFlags } from './settings.js';

/** What a temporary server tells the command that started it. */
export type StartReport = { address: ServerAddress } | { error: string; isInUse: boolean };

/** Serves until the command that started it has gone. */
export async function serveTemporarily(flags: Flags): Promise<void> {
  const report = (message: StartReport): Promise<unknown> =>
    new Promise((sent) => process.send?.(message, sent));
  const leave = (): boolean => process.kill(process.pid, 'SIGTERM');
  process.on('disconnect', leave);
  if (!process.connected) leave();
  await serve(flags, (address) => report({ address })).catch(async (error) => {
    await report({ error: messageOf(error), isInUse: error instanceof DataDirInUseError });
    process.exit(1);
  });
}

/** Serves until a signal says to stop. The banner goes to stdout, and the log, as JSON lines, to stderr. */
export async function serve(flags: Flags, tellParent?: (address: ServerAddress) => unknown): Promise<void> {
  const settings = settingsFromFlags(flags);
  const logger = stderrLogger(settings.logLevel);
  const stopping = new Promise<string>((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));

  // A harness may leave a promise behind, which rejects when its turn ends. That must not end every other session's.
  if (settings.harnesses.length > 0)
    process.on('unhandledRejection', (err) =>
      logger.error({ err }, 'a promise was rejected, and nothing awaited it'),
    );

  await asUsageError(() => clusterOf(settings));
  const config = await asUsageError(() => readConfig(settings.config));
  const isTemporary = tellParent !== undefined;
  const server = await startServer(settings, logger, { config, isTemporary });
  const { url, keyFile, roles } = server;
  const address = { url, keyFile, isTemporary };
  const withdraw = roles ? undefined : publishAddress(settings.dataDir, address);
  tellParent?.(address);
  console.log([banner(server, await signInLink(server)), server.shortfall].filter(Boolean).join('\n'));
  logger.info({ url, dataDir: settings.dataDir }, 'listening');

  logger.info({ signal: await stopping }, 'shutting down');
  withdraw?.();
  await server.close();
  process.exit(0);
}

/** A cluster's output tends to be collected where many can read it, so its nodes print no link. */
async function signInLink({ api, roles, url }: Server): Promise<string | undefined> {
  if (!api || roles) return undefined;
  return (await api.services.signIns.newLink(api.services.keys.admin, url)).url;
}

/** The first lines of `cuttle serve`. They say where the key is, and never what it is. */
function banner({ url, keyFile, api, roles }: Server, signInLink: string | undefined): string {
  if (roles && !roles.includes('api'))
    return `Cuttle is listening on ${url}\nThis node of a cluster is for: ${roles.join(', ')}. Clients go to an api node.\n`;
  const apiKey = keyFile
    ? `readFileSync(${JSON.stringify(keyFile)}, "utf8").trim()`
    : 'process.env.CUTTLE_API_KEY';
  const entry = signInLink
    ? `Open the console at ${signInLink}\nThat link works once, for 15 minutes. \`cuttle console\` prints another.`
    : 'To open the console, run `cuttle console`.';
  return `Cuttle is listening on ${url}
The API key is in ${keyFile ?? 'CUTTLE_API_KEY'}
${entry}

Or save this as hello.mjs where @anthropic-ai/sdk is installed, and run it with node:

  import Anthropic from "@anthropic-ai/sdk";${keyFile ? '\n  import { readFileSync } from "node:fs";' : ''}
  const { beta } = new Anthropic({ baseURL: "${url}", apiKey: ${apiKey} });
  const agent = await beta.agents.create({ name: "hello", model: "scripted", tools: [{ type: "agent_toolset_20260401" }] });
  const environment = await beta.environments.create({ name: "hello" });
  const { id } = await beta.sessions.create({ agent: agent.id, environment_id: environment.id });
  const stream = await beta.sessions.events.stream(id);
  await beta.sessions.events.send(id, { events: [{ type: "user.message", content: [{ type: "text", text: "$ uname -a" }] }] });
  for await (const event of stream) {
    console.log(event.type, event.content?.[0]?.text ?? "");
    if (event.type === "session.status_idle") break;
  }

${modelsOf(api?.services.modelSources ?? [])}
`;
}

function modelsOf(sources: ListedSource[]): string {
  const named = (wanted: ListedSource['status']): string =>
    sources
      .flatMap(({ from, status, models }) => (status === wanted && from !== 'built_in' ? models : []))
      .join(', ');
  const [example] = readyModels(sources);
  const [ready, local, others] = [named('ready'), named('local'), named('not_set_up')];
  const lines = [
    'The model "scripted" is a script, not a language model. Name a real one to put it to work.',
    ready
      ? `Models that are ready: ${ready}${example ? `. Try: cuttle run --model ${example} "Say hello"` : ''}`
      : `No model key is set. ${sources.find(({ fix }) => fix)?.fix ?? 'See docs/reference/server/models.md'}.`,
    local && `Models that need no key, if their server is running: ${local}`,
    others && `Not set up: ${others}. \`cuttle doctor\` says what each needs.`,
  ];
  return lines.filter(Boolean).join('\n');
}
