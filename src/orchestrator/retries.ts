// Whether a failed model request is tried again, when, and on which model. All of it is logged, so it survives a restart.

import type { Config } from '../config.js';
import type { ModelError, ModelUsage } from '../model/model.js';
import type { ThreadDraft } from '../session/draft.js';
import { goRescheduling } from '../session/status.js';
import { fromNow } from '../wire/time.js';
import { faultOf, sessionError } from './failures.js';

const MAX_BACKOFF_MS = 60_000;
/** A provider that asks for a longer wait than this is not waited for. */
const MAX_RETRY_AFTER_MS = 3_600_000;
/** Nor for longer than this, if another model can go on. */
const PATIENCE_MS = 10_000;
/** A request that fails after this much output, or stalls, is paid for each time. So it gets few retries. */
const [COSTLY_TOKENS, COSTLY_RETRIES] = [1000, 2];

interface Failed {
  error: ModelError;
  usage: ModelUsage | undefined;
  /** The agent's model, and then its fallbacks. */
  models: string[];
}

/**
 * A model gets one more try, since a single failure says little. From then on the models take turns. One that has not
 * failed yet is asked at once.
 */
export function scheduleRetry(
  thread: ThreadDraft,
  { error, usage, models }: Failed,
  policy: Config['model'],
): boolean {
  const { failures, fallback } = thread.state;
  const place = Math.max(models.indexOf(fallback ?? ''), 0);
  const asked = error.retryAfterMs ?? 0;
  const isCostly = error.failure === 'stalled' || (usage?.output_tokens ?? 0) >= COSTLY_TOKENS;
  const retries = Math.min(policy.max_retries, isCostly ? COSTLY_RETRIES : Number.POSITIVE_INFINITY);
  // A fallback that cannot be used must not end a turn that the agent's own model may yet finish.
  const isUnusable = place > 0 && (error.failure === 'misconfigured' || error.failure === 'billing');
  if (!(error.transient || isUnusable) || failures >= retries + models.length - 1) return false;

  const movesOn = failures > 0 || retries === 0 || asked > PATIENCE_MS || isUnusable;
  const next = movesOn ? (place + 1) % models.length : place;
  const isUntried = next > place && failures < models.length;
  if (!isUntried && asked > MAX_RETRY_AFTER_MS) return false;

  thread.append(faultOf(error));
  const [from = '', to = ''] = [models[place], models[next]];
  const told = sessionError(error, 'retrying');
  if (to !== from) {
    thread.append({ type: 'model.fallback', from, to });
    thread.append({
      type: 'session.error',
      error: { ...told, message: `${from} failed, so the turn goes on with ${to}. ${told.message}` },
    });
  } else if (error.failure !== 'overloaded') {
    // The API reports an overloaded model only once the retries have run out.
    thread.append({ type: 'session.error', error: told });
  }
  const backoff =
    Math.min(policy.first_retry_seconds * 1000 * 2 ** failures, MAX_BACKOFF_MS) * (1 - Math.random() / 4);
  thread.append({ type: 'model.retry', at: fromNow(isUntried ? 0 : Math.max(asked, backoff)) });
  goRescheduling(thread);
  return true;
}
