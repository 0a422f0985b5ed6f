import type { Config } from '../../config.js';
import { checkModels, type ModelCheck } from '../../model/checks.js';
import { routeModels } from '../../model/providers.js';
import type { Settings } from '../../settings.js';
import { Outbound } from '../../vault/outbound/outbound.js';
import { messageOf } from '../../wire/errors.js';
import type { Connection } from '../client/connection.js';
import { EXIT, failureOf } from '../exit.js';
import { stderrLogger } from '../logger.js';
import { type Check, skipped } from './check.js';

const BUSY = 'Try again in a while. Sessions wait and retry by themselves.';
const FIXES: Record<NonNullable<ModelCheck['error']>['type'], string> = {
  misconfigured:
    "Give the server a working key in CUTTLE_MODEL_API_KEY, or check the model's id and its provider in the config file: see docs/models.md.",
  unavailable:
    "Check the address (CUTTLE_MODEL_BASE_URL, or the provider's base_url), this machine's network, and HTTPS_PROXY.",
  billing: "Add credit to the provider's account.",
  overloaded: BUSY,
  stalled: BUSY,
  malformed: "Check that the provider's type and base_url are right for this server: see docs/models.md.",
  rate_limited: BUSY,
  invalid_request: "Check the model's id, and its entry in the config file: see docs/models.md.",
  overflow: "Check the model's window in the config file: see docs/models.md.",
};

/** Where the server itself lacks a credential, its second sentence is the fix. */
const SELF_EXPLAINED = /^(This server .+?\.) (.+)$/;

/** A running server is asked, since its keys are the ones that count, and this shell may have others. */
export async function checkModelsOf({ client }: Connection, models?: string[]): Promise<Check[]> {
  try {
    const { data } = await client.post<{ data: ModelCheck[] }>('/v1/model_checks', {
      body: { models },
      maxRetries: 0,
    });
    return data.map((result) => checkOf(result, 'answered the server'));
  } catch (error) {
    if (failureOf(error)?.exitCode === EXIT.refused)
      return [skipped('model', "Only the server's admins may have it try its models")];
    return [failed(messageOf(failureOf(error) ?? error), "Read the server's log.")];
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
    const results = await checkModels(provider, { settings, config }, models);
    return results.map((result) => checkOf(result, 'answered'));
  } catch (error) {
    return [failed(messageOf(error), "Set that variable to the provider's key.")];
  }
}

function checkOf({ model, error }: ModelCheck, success: string): Check {
  if (!error) return { name: 'model', status: 'ok', detail: `${model} ${success}`, fix: null };
  const [, problem = error.message, fix = FIXES[error.type]] = SELF_EXPLAINED.exec(error.message) ?? [];
  return failed(problem.includes(model) ? problem : `${model}: ${problem}`, fix);
}

function failed(detail: string, fix: string): Check {
  return { name: 'model', status: 'failed', detail, fix };
}
