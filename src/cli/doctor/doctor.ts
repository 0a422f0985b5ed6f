import { type Config, configFrom, readConfig } from '../../config/config.js';
import { clusterOf, readSettings, type Settings } from '../../config/settings.js';
import { loadHarnesses, openJails } from '../../server/extensions.js';
import { messageOf } from '../../wire/errors.js';
import { chosenServer, connect, type ServerConnection } from '../client/connection.js';
import { count } from '../client/format.js';
import { out, printJson, withProgress } from '../client/terminal.js';
import { EXIT, exitOnSignals, Failure, failureOf } from '../exit.js';
import { safe } from '../safe-text.js';
import { addressIn } from '../server-address.js';
import { type Check, CheckFailure, check, skipped } from './check.js';
import { checkPrograms } from './harnesses.js';
import { checkLimits } from './limits.js';
import { checkModelsHere, checkModelsOf } from './models.js';
import { checkSandbox } from './sandbox.js';
import { checkBlobs, checkFolder, checkPostgres, checkSqlite, checkStore } from './storage.js';

interface Flags {
  dataDir?: string;
  sandbox?: string;
  config?: string;
  model?: string[];
  json?: boolean;
  deep?: boolean;
}

/** Runs one examination, and shows what it found. */
type Step = (subject: string, examine: () => Promise<Check | Check[]>) => Promise<void>;

const MARKS = { ok: ['green', '✓'], failed: ['red', '✗'], skipped: ['dim', '-'] } as const;
const NAME_COLUMNS = 13;
const SERVER_TIMEOUT_MS = 10_000;

export async function doctor({ json, model, deep, ...flags }: Flags): Promise<void> {
  exitOnSignals();
  const checks: Check[] = [];
  const step: Step = async (subject, examine) => {
    const found = [await withProgress(`Checking the ${subject}`, examine)].flat();
    checks.push(...found);
    if (!json) found.forEach(print);
  };
  const isRemote =
    Boolean(process.env.CUTTLE_URL?.trim()) || (!flags.dataDir && chosenServer() !== undefined);
  if (isRemote && deep)
    throw new Failure(
      "--deep reads the store itself. Run it on the server's machine, without CUTTLE_URL or a `cuttle login`.",
      EXIT.usage,
    );
  await (isRemote ? examineServer(step, model) : examineMachine(step, flags, { model, deep }));

  const failures = checks.filter(({ status }) => status === 'failed').length;
  if (json) printJson(checks);
  else out.line(failures === 0 ? '\nNo check failed.' : `\n${count(failures, 'check')} failed.`);
  if (failures > 0) process.exitCode = EXIT.failed;
}

/** CUTTLE_URL may name another machine, of which this one's settings say nothing. */
async function examineServer(step: Step, models?: string[]): Promise<void> {
  const server = await reach(step);
  await step('sandbox', async () =>
    skipped('sandbox', "Run this on the server's machine, without CUTTLE_URL"),
  );
  if (!server) return;
  await step('database', () => checkWrites(server));
  await step('model', () => checkModelsOf(server, models));
}

async function examineMachine(
  step: Step,
  flags: Omit<Flags, 'json' | 'model' | 'deep'>,
  { model: models, deep }: Pick<Flags, 'model' | 'deep'>,
): Promise<void> {
  const settings = await settingsFrom(step, flags);
  if (!settings) return;
  const config = await configOf(step, settings);
  const cluster = clusterOf(settings);

  // This is where `connect` looks.
  process.env.CUTTLE_DATA_DIR = settings.dataDir;
  await step('data folder', () => checkFolder(settings));
  const isRunning = addressIn(settings.dataDir) !== undefined;
  if (!isRunning) await step('server', async () => skipped('server', 'None is running on this data folder'));
  const server = isRunning ? await reach(step) : undefined;

  await step('database', async () => {
    const stored = await (cluster ? checkPostgres(cluster, settings) : checkSqlite(settings));
    const writes = server && stored.status === 'ok' ? await checkWrites(server) : undefined;
    return writes?.status === 'failed' ? writes : stored;
  });
  const blobUrl = cluster?.blobUrl;
  if (blobUrl) await step('blobs', () => checkBlobs(blobUrl));
  if (deep) await step('stored files', () => checkStore(settings, cluster));
  await step('sandbox', async () =>
    settings.roles.includes('hands')
      ? checkSandbox(settings, config)
      : skipped('sandbox', 'This node does not have the role hands'),
  );
  if (settings.roles.includes('hands') && settings.sandbox === 'bubblewrap')
    await step('limits', async () => checkLimits(config, isRunning ? settings.dataDir : undefined));
  if (settings.roles.includes('harness')) await step('harnesses', () => checkPrograms(settings, config));
  await step('model', async () => {
    if (!settings.roles.includes('api')) return skipped('model', 'This node does not have the role api');
    return server ? checkModelsOf(server, models) : checkModelsHere(settings, config, models);
  });
}

async function settingsFrom(
  step: Step,
  flags: Record<string, string | undefined>,
): Promise<Settings | undefined> {
  let settings: Settings | undefined;
  await step('settings', () =>
    check(
      'settings',
      'Correct that, and run this again for the other checks: see docs/reference/server/running.md.',
      async () => {
        const given = readSettings(flags, process.env);
        const cluster = clusterOf(given);
        const defaults = configFrom({});
        await loadHarnesses(given, defaults, openJails(given, defaults));
        settings = given;
        return cluster
          ? `A node of a cluster, with the roles ${cluster.roles.join(', ')}`
          : 'An embedded server';
      },
    ),
  );
  return settings;
}

/** If the file is wrong, the other checks go on with the defaults. */
async function configOf(step: Step, { config: path }: Settings): Promise<Config> {
  let config = configFrom({});
  if (path !== undefined)
    await step('config file', () =>
      check(
        'config file',
        'Correct the file: docs/reference/server/running.md lists its fields.',
        async () => {
          config = await readConfig(path);
          return path;
        },
      ),
    );
  return config;
}

/** Gives the server, if it answers and takes the key. */
async function reach(step: Step): Promise<ServerConnection | undefined> {
  let server: ServerConnection | undefined;
  await step('server', () =>
    check('server', '', async () => {
      try {
        const connection = await connect();
        await connection.client.beta.agents.list({ limit: 1 }, { maxRetries: 0, timeout: SERVER_TIMEOUT_MS });
        server = connection;
        return `${connection.url} answers, and takes the key`;
      } catch (error) {
        const failure = failureOf(error);
        throw new CheckFailure(
          messageOf(failure ?? error),
          failure?.exitCode === EXIT.refused
            ? 'Set CUTTLE_API_KEY to a key of that server. One that it made for itself is in api-key, in its data folder.'
            : 'Start it with `cuttle serve`, or read its log.',
        );
      }
    }),
  );
  return server;
}

function checkWrites({ client }: ServerConnection): Promise<Check> {
  return check(
    'database',
    "Check the database and the room on its disk. The server's log has the cause.",
    () =>
      client.get('/readyz', { maxRetries: 0, timeout: SERVER_TIMEOUT_MS }).then(
        () => "It takes the server's writes",
        (error: unknown) => Promise.reject(failureOf(error) ?? error),
      ),
  );
}

function print({ name, status, detail, fix }: Check): void {
  const [style, mark] = MARKS[status];
  const indented = (text: string): string => safe(text).replaceAll('\n', `\n  ${' '.repeat(NAME_COLUMNS)}`);
  out.line(`${out.paint(style, mark)} ${out.paint('bold', name.padEnd(NAME_COLUMNS))}${indented(detail)}`);
  if (fix) out.line(`  ${' '.repeat(NAME_COLUMNS)}${out.paint('yellow', 'Fix:')} ${indented(fix)}`);
}
