import { stderrLogger } from '../base/logger.js';
import { readConfig } from '../config/config.js';
import { clusterOf } from '../config/settings.js';
import { type Server, startServer } from '../server/server.js';
import { DataDirInUseError } from '../store/data-dir.js';
import { messageOf } from '../wire/errors.js';
import { type Address, publishAddress } from './address.js';
import { banner } from './banner.js';
import { type Flags, given, givenSettings } from './given.js';

/** What a temporary server tells the command that started it. */
export type Report = { address: Address } | { error: string; isInUse: boolean };

/** Serves until the command that started it has gone. */
export async function serveTemporarily(flags: Flags): Promise<void> {
  const report = (message: Report): Promise<unknown> => new Promise((sent) => process.send?.(message, sent));
  const leave = (): boolean => process.kill(process.pid, 'SIGTERM');
  process.on('disconnect', leave);
  if (!process.connected) leave();
  await serve(flags, (address) => report({ address })).catch(async (error) => {
    await report({ error: messageOf(error), isInUse: error instanceof DataDirInUseError });
    process.exit(1);
  });
}

/** Serves until a signal says to stop. The banner goes to stdout, and the log, as JSON lines, to stderr. */
export async function serve(flags: Flags, tellParent?: (address: Address) => unknown): Promise<void> {
  const settings = givenSettings(flags);
  const logger = stderrLogger(settings.logLevel);
  const stopping = new Promise<string>((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));

  // A harness may leave a promise behind, which rejects when its turn ends. That must not end every other session's.
  if (settings.harnesses.length > 0)
    process.on('unhandledRejection', (err) =>
      logger.error({ err }, 'a promise was rejected, and nothing awaited it'),
    );

  await given(() => clusterOf(settings));
  const config = await given(() => readConfig(settings.config));
  const server = await startServer(settings, logger, { config });
  const { url, keyFile, roles } = server;
  const address = { url, keyFile, isTemporary: tellParent !== undefined };
  const withdraw = roles ? undefined : publishAddress(settings.dataDir, address);
  tellParent?.(address);
  console.log(banner(server, await signInLink(server)));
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
