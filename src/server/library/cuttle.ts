import * as z from 'zod';
import { stderrLogger } from '../../base/logger.js';
import { configFrom } from '../../config/config.js';
import { SETTINGS, type SettingName } from '../../config/setting-names.js';
import { readSettings } from '../../config/settings.js';
import type { LoggedEvent, NewEvent } from '../../session/events.js';
import { harnessEventOf } from '../../session/schemas/logged-event.js';
import { checkedSlice, type Session, type Slice } from '../../session/session.js';
import { messageOf } from '../../wire/errors.js';
import { eventSend } from '../../wire/events.js';
import { describeIssues, parse } from '../../wire/parse.js';
import { failure, type ToolResult } from '../../wire/tool-result.js';
import type { Extensions } from '../extensions.js';
import { startServer } from '../server.js';
import { provision } from './provision.js';
import type { Provisioned, ProvisionParams } from './provisioned.js';

/** Each setting of `cuttle serve`, by the name of its flag in camel case. One that is left out is read from its variable. */
export type CuttleOptions = Extensions & {
  [Name in Exclude<SettingName, 'harnesses' | 'config'>]?: string | number | string[];
} & {
  /** What the config file would hold, or its path. */
  config?: string | object;
};

/** A server in this process. Its operations act on the default workspace. */
export interface Cuttle {
  /** For the SDK's `baseURL` and `apiKey`. */
  url: string;
  apiKey: string;
  /** Appends one event, and resolves once it is durable. */
  emitEvent(sessionId: string, event: NewEvent): Promise<{ id: string }>;
  getEvents(sessionId: string, slice?: Slice): Promise<LoggedEvent[]>;
  /** The session's definition and state, with its log. */
  getSession(sessionId: string): Promise<Session>;
  /** Has some harness continue from the last event. Always safe to call again. */
  wake(sessionId: string): Promise<void>;
  /** A hand of its own. Its sandbox is built when its first call needs it. */
  provision(recipe?: ProvisionParams): Promise<Provisioned>;
  /** Runs a tool on one hand that lasts until `close`. A dead hand is an error result, never a throw. */
  execute(name: string, input: unknown): Promise<ToolResult>;
  /** Sessions and their commands go on when a server next opens the same data. Safe to call again. */
  close(): Promise<void>;
}

const CLOSED = 'This Cuttle has been closed.';

export async function createCuttle(options: CuttleOptions = {}): Promise<Cuttle> {
  const { harnesses, hands, models, sandboxProvider, config, ...flags } = options;
  const stray = Object.keys(flags).find((name) => !Object.hasOwn(SETTINGS, name));
  if (stray) throw new Error(`createCuttle has no option ${stray}.`);
  const given = Object.entries({ ...flags, config: typeof config === 'string' ? config : undefined });
  const settings = readSettings(
    Object.fromEntries(given.map(([name, value]) => [name, value?.toString()])),
    process.env,
  );
  if (!settings.roles.includes('api')) throw new Error('createCuttle needs the role api.');

  const extensions = {
    harnesses,
    hands,
    models,
    sandboxProvider,
    config: typeof config === 'object' ? checked(config) : undefined,
  };
  const { url, api, close } = await startServer(settings, stderrLogger(settings.logLevel), extensions);
  if (!api) throw new Error('This server has no API.');
  const { log, services, workspaceId } = api;
  const caller = { workspaceId };
  const closed = new AbortController();
  let shared: Promise<Provisioned> | undefined;
  let closing: Promise<void> | undefined;

  const whileOpen =
    <Given extends unknown[], Result>(operation: (...given: Given) => Promise<Result>) =>
    async (...given: Given): Promise<Result> => {
      if (closing) throw new Error(CLOSED);
      return operation(...given);
    };
  const sharedHand = whileOpen(() => {
    shared ??= provision(api, {}, closed.signal).catch((error: unknown) => {
      shared = undefined;
      throw error;
    });
    return shared;
  });
  const shutDown = async (): Promise<void> => {
    await shared?.then((hand) => hand.release()).catch(() => {});
    closed.abort(new Error(CLOSED));
    await close();
  };

  return {
    url,
    apiKey: api.key,
    emitEvent: whileOpen(async (id, event) => {
      if (!/^(user|system)\./.test(event?.type)) return log.emitEvent(id, harnessEventOf(event), caller);
      const { data } = await services.conversations.send(
        caller,
        id,
        parse(eventSend, { events: [event] }).events,
      );
      return { id: data[0]?.id ?? '' };
    }),
    getEvents: whileOpen((id, slice) => log.getEvents(id, checkedSlice(slice), caller)),
    getSession: whileOpen((id) => log.getSession(id, caller)),
    wake: whileOpen(async (id) => void (await services.sessions.wake(caller, id))),
    provision: whileOpen((recipe = {}) => provision(api, recipe, closed.signal)),
    execute: (name, input) =>
      sharedHand().then(
        (hand) => hand.execute(name, input),
        (error: unknown) => failure(messageOf(error)),
      ),
    close() {
      closing ??= shutDown();
      return closing;
    },
  };
}

function checked(config: object): ReturnType<typeof configFrom> {
  try {
    return configFrom(config);
  } catch (error) {
    throw error instanceof z.ZodError ? new Error(`config: ${describeIssues(error)}`) : error;
  }
}
