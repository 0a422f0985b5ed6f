import { readFileSync } from 'node:fs';
import Anthropic from '@anthropic-ai/sdk';
import { codeOf } from '../../wire/errors.js';
import { EXIT, Failure, translateErrors } from '../exit.js';
import { addressIn, type ServerAddress } from '../server-address.js';
import { settingsFromFlags } from '../settings.js';
import { ensureServer, hasHadTemporaryServer } from './local-server.js';
import { readLogins } from './logins.js';
import { withProgress } from './terminal.js';

export interface ServerConnection {
  /** The official SDK. Cuttle's own routes go through its `get`, `post` and `delete`. */
  client: Anthropic;
  url: string;
  /** Set if it is the server of this user's data folder. */
  local?: ServerAddress;
  /** Set if its key was saved by `cuttle login`. */
  isLogin?: boolean;
  /** Where that server is by now, if it still runs. */
  locate?(): Promise<ServerAddress | undefined>;
}

/** The server pings a stream every 15 seconds. */
export const SILENCE_MS = 45_000;

/** The server that CUTTLE_URL names. Where the environment says nothing at all, it is that of the last `cuttle login`. */
export function chosenServer(): string | undefined {
  const { CUTTLE_URL, CUTTLE_DATA_DIR, CUTTLE_API_KEY, CUTTLE_API_KEY_FILE } = process.env;
  if (CUTTLE_URL?.trim()) return checkedUrl(CUTTLE_URL.trim(), 'CUTTLE_URL');
  const isLocal = [CUTTLE_DATA_DIR, CUTTLE_API_KEY, CUTTLE_API_KEY_FILE].some((value) => value?.trim());
  return isLocal ? undefined : readLogins().current;
}

/**
 * Finds the server and its key, and sends nothing yet. With `start`, one runs for this command if none does.
 * "again" is only where a command has started one before, so that an operator's stopped server stays stopped.
 */
export async function connect({
  start = false,
}: {
  start?: boolean | 'again';
} = {}): Promise<ServerConnection> {
  const { CUTTLE_DATA_DIR, CUTTLE_API_KEY, CUTTLE_API_KEY_FILE } = process.env;
  const { dataDir, apiKey } = settingsFromFlags({}, { CUTTLE_DATA_DIR, CUTTLE_API_KEY, CUTTLE_API_KEY_FILE });
  const chosen = chosenServer();
  if (chosen && apiKey) return { client: clientFor(chosen, apiKey), url: chosen };
  const login = chosen && readLogins().keys[chosen];
  if (login) return { client: clientFor(chosen, login, { isLogin: true }), url: chosen, isLogin: true };

  let local = addressIn(dataDir);
  if (chosen && !(local && isSameServer(chosen, local.url)))
    throw new Failure(
      `Set CUTTLE_API_KEY to a key of ${chosen}, or run \`cuttle login\`. The key in ${dataDir} is sent only to a server that is running on that folder.`,
      EXIT.refused,
    );
  const starts = start === 'again' ? hasHadTemporaryServer(dataDir) : start;
  if (!local && starts) local = await withProgress('Starting a server', () => ensureServer(dataDir));
  if (!local)
    throw new Failure(
      `No server is running on ${dataDir}. Start one with \`cuttle serve\`, or set CUTTLE_URL and CUTTLE_API_KEY.`,
      EXIT.unreachable,
    );
  const key = apiKey ?? (local.keyFile && readFileSync(local.keyFile, 'utf8').trim());
  if (!key)
    throw new Failure(
      `The server at ${local.url} was started with a key of its own. Set CUTTLE_API_KEY to it.`,
      EXIT.refused,
    );
  // A temporary server ends with its command, so whoever still needs one starts the next.
  const mayStart = starts && local.isTemporary;
  const locate = async (): Promise<ServerAddress | undefined> =>
    mayStart ? ensureServer(dataDir) : addressIn(dataDir);
  return { client: clientFor(local.url, key, { locate }), url: local.url, local, locate };
}

/** Work that is left on a temporary server would stop as soon as the command that started that ends. */
export async function lastingServer(): Promise<ServerConnection> {
  const advice = '--detach needs a server that keeps running.';
  const server = await connect().catch((error: unknown) => {
    if (!(error instanceof Failure && error.exitCode === EXIT.unreachable)) throw error;
    throw new Failure(`${advice} ${error.message}`, error.exitCode);
  });
  if (!server.local?.isTemporary) return server;
  throw new Failure(
    `${advice} The one on this data folder ends with the command that started it. End that, and run \`cuttle serve\`.`,
    EXIT.unreachable,
  );
}

/** `locate` is asked before each request, so that the key follows its server, and never goes to a port that it has left. */
export function clientFor(
  url: string,
  apiKey: string,
  { locate, isLogin }: Pick<ServerConnection, 'locate' | 'isLogin'> = {},
): Anthropic {
  const send: typeof fetch = async (target, init) => {
    const now = locate ? (await locate())?.url : url;
    if (!now) throw new Error('it has stopped');
    // A redirect would carry the key with it. In any mode but "error", fetch also keeps an upload in memory.
    const redirect = init?.body && typeof init.body !== 'string' ? 'error' : 'manual';
    return fetch(String(target).replace(url, now), { ...init, redirect });
  };
  translateErrors((error) => explained(error, url, isLogin));
  // The SDK reads ANTHROPIC_* as it is made. Those are for the model's provider, and no option turns them all off.
  const { env } = process;
  process.env = {};
  try {
    return new Anthropic({ baseURL: url, apiKey, fetch: send, streamIdleTimeout: SILENCE_MS });
  } finally {
    process.env = env;
  }
}

/** What to tell a person of an error of the SDK's. */
export function explained(error: unknown, url: string, isLogin = false): Failure | undefined {
  if (!(error instanceof Anthropic.APIError)) return undefined;
  if (error.status === undefined) {
    let cause: Error = error;
    while (cause.cause instanceof Error) cause = cause.cause;
    if (cause instanceof Failure) return cause;
    return new Failure(
      `Cannot reach the server at ${url} (${cause.message || codeOf(cause)}). Check that it is running, and CUTTLE_URL.`,
      EXIT.unreachable,
    );
  }
  const said: unknown = Object(error.error).error?.message;
  if (typeof said !== 'string')
    return new Failure(
      `${url} answered ${error.status}, and not as a Cuttle server does. Check CUTTLE_URL.`,
      EXIT.unreachable,
    );
  if (error.status === 401)
    return new Failure(
      `${said} ${isLogin ? `Run \`cuttle login ${url}\`.` : 'Check CUTTLE_API_KEY.'}`,
      EXIT.refused,
    );
  if (error.status === 403) return new Failure(said, EXIT.refused);
  if (error.status === 404) return new Failure(said, EXIT.notFound);
  return new Failure(said, [400, 413].includes(error.status) ? EXIT.usage : EXIT.failed);
}

export function checkedUrl(text: string, what: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search)
    throw new Failure(
      `${what} must be a plain http or https URL, such as http://127.0.0.1:4747.`,
      EXIT.usage,
    );
  return `${url.origin}${url.pathname}`.replace(/\/+$/, '');
}

function isSameServer(chosen: string, local: string): boolean {
  return chosen === local || chosen.replace('//localhost:', '//127.0.0.1:') === local;
}
