import { stderrLogger } from '../base/logger.js';
import { readConfig } from '../config/config.js';
import { Worker } from '../worker/worker.js';
import { EXIT, Failure } from './exit.js';
import { asUsageError, type Flags, secretFromVariable, settingsFromFlags } from './settings.js';

/** Serves a self-hosted environment until a signal says to stop, or the server turns it away. */
export async function runWorker(flags: Flags): Promise<void> {
  const { env } = process;
  const url = URL.parse(flags.url ?? env.CUTTLE_URL ?? '');
  if (!url || !/^https?:$/.test(url.protocol))
    throw new Failure('CUTTLE_URL (--url) must be the http or https URL of a Cuttle server.', EXIT.usage);
  const key = secretFromVariable('CUTTLE_ENVIRONMENT_KEY') ?? '';
  if (!/^[\x21-\x7e]+$/.test(key))
    throw new Failure(
      'Set CUTTLE_ENVIRONMENT_KEY to a key from POST /v1/environments/{id}/keys.',
      EXIT.usage,
    );
  if (flags.mcp?.trim() === '')
    throw new Failure('--mcp must be the command that starts an MCP server.', EXIT.usage);
  // No program that this one starts inherits it.
  for (const [name, value] of Object.entries(env)) if (value?.includes(key)) delete env[name];

  const settings = settingsFromFlags(flags);
  const worker = new Worker({
    url,
    key,
    settings,
    config: await asUsageError(() => readConfig(settings.config)),
    mcp: flags.mcp === undefined ? undefined : { command: flags.mcp, env: withoutOurs(env) },
    logger: stderrLogger(settings.logLevel),
    onJoined: ({ id, environmentId, folder }) =>
      console.log(`Serving ${environmentId} for ${url.origin} as ${id}, from ${folder}`),
  });
  const stopping = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  try {
    await Promise.race([worker.run(), stopping]);
  } finally {
    await worker.close();
  }
  process.exit(0);
}

function withoutOurs(env: NodeJS.ProcessEnv): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value = '']) => (name.startsWith('CUTTLE_') ? [] : [[name, value]])),
  );
}
