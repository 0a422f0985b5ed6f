import { stderrLogger } from '../../base/logger.js';
import type { Config } from '../../config/config.js';
import type { Settings } from '../../config/settings.js';
import { checkModels, type ModelCheck } from '../../model/checks.js';
import { routeModels } from '../../model/providers/providers.js';
import { listSources } from '../../model/sources.js';
import { Outbound } from '../../net/outbound.js';
import { messageOf } from '../../wire/errors.js';
import type { ListedSource } from '../../wire/model-sources.js';
import type { ServerConnection } from '../client/connection.js';
import { modelSourcesOf } from '../client/lists.js';
import { EXIT, failureOf } from '../exit.js';
import { type Check, skipped } from './check.js';

const BUSY = 'Try again in a while. Sessions wait and retry by themselves.';
const FIXES: Record<NonNullable<ModelCheck['error']>['type'], string> = {
  misconfigured:
    "Give the server a working key, in the vendor's own variable or CUTTLE_MODEL_API_KEY, or check the model's id and its provider in the config file: see docs/reference/server/models.md.",
  unavailable:
    "Check the address (CUTTLE_MODEL_BASE_URL, or the provider's base_url), this machine's network, and HTTPS_PROXY.",
  billing: "Add credit to the provider's account.",
  overloaded: BUSY,
  stalled: BUSY,
  malformed:
    "Check that the provider's type and base_url are right for this server: see docs/reference/server/models.md.",
  rate_limited: BUSY,
  invalid_request:
    "Check the model's id, and its entry in the config file: see docs/reference/server/models.md.",
  overflow: "Check the model's window in the config file: see docs/reference/server/models.md.",
};

/** Where the server itself lacks a credential, its second sentence is the fix. */
const SELF_EXPLAINED = /^(This server .+?\.) (.+)$/;

/** A running server is asked, since its keys are the ones that count, and this shell may have others. */
export async function checkModelsOf({ client }: ServerConnection, models?: string[]): Promise<Check[]> {
  const checks: Check[] = [];
  try {
    checks.push(setUpOf(await modelSourcesOf(client)));
    const { data } = await client.post<{ data: ModelCheck[] }>('/v1/model_checks', {
      body: { models },
      maxRetries: 0,
    });
    return [...checks, ...data.map((result) => checkOf(result, 'answered the server'))];
  } catch (error) {
    if (failureOf(error)?.exitCode === EXIT.refused)
      return [...checks, skipped('model', "Only the server's admins may have it try its models")];
    return [...checks, failed(messageOf(failureOf(error) ?? error), "Read the server's log.")];
  }
}

export async function checkModelsHere(
  settings: Settings,
  config: Config,
  models?: string[],
): Promise<Check[]> {
  try {
    const agent = new Outbound('any').agents['https:'];
    const provider = routeModels({ settings, config, agent, logger: stderrLogger('silent') });
    const sources = listSources({ settings, config });
    const results = await checkModels(provider, sources, models);
    return [setUpOf(sources), ...results.map((result) => checkOf(result, 'answered'))];
  } catch (error) {
    return [failed(messageOf(error), "Set that variable to the provider's key.")];
  }
}

const STATES = { ready: 'Ready', local: 'Needs no key, if its server is running' };

/** It sends nothing, and so does not know whether a key is good. */
function setUpOf(sources: ListedSource[]): Check {
  const listed = sources.filter(({ from }) => from !== 'built_in');
  const width = Math.max(...listed.map(({ models }) => models.length));
  const lines = listed.map(({ models, status, fix, examples: [example] }) => {
    const state = status === 'not_set_up' ? fix : STATES[status];
    const trial =
      status === 'ready'
        ? `. To try it: cuttle doctor --model ${example ?? models.replace('*', 'NAME')}`
        : '';
    return `${models.padEnd(width)}  ${state}${trial}`;
  });
  const status = listed.some((source) => source.status === 'ready') ? 'ok' : 'skipped';
  return { name: 'providers', status, detail: lines.join('\n'), fix: null };
}

function checkOf({ model, error }: ModelCheck, success: string): Check {
  if (!error) return { name: 'model', status: 'ok', detail: `${model} ${success}`, fix: null };
  const [, problem = error.message, fix = FIXES[error.type]] = SELF_EXPLAINED.exec(error.message) ?? [];
  return failed(problem.includes(model) ? problem : `${model}: ${problem}`, fix);
}

function failed(detail: string, fix: string): Check {
  return { name: 'model', status: 'failed', detail, fix };
}
