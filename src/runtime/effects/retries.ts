// Whether a failed model request is tried again, when, and on which model. All of it is logged, so it survives a restart.

import type { Config } from '../../config/config.js';
import type { ModelError, ModelUsage } from '../../model/model.js';
import type { FailedRequest } from '../../session/events.js';
import type { ThreadDraft } from '../../session/rules/draft.js';
import { goRescheduling } from '../../session/rules/turns.js';
import { fromNow, now, type Timestamp } from '../../wire/time.js';
import { faultOf, sessionError } from '../failures.js';

const MAX_BACKOFF_MS = 60_000;
/** A provider that asks for a longer wait than this is not waited for. */
const MAX_RETRY_AFTER_MS = 3_600_000;
/** Nor for longer than this, if another model can go on. */
const PATIENCE_MS = 10_000;
/** A request that fails after this much output, or stalls, is paid for each time. So it gets few retries. */
const [COSTLY_TOKENS, COSTLY_RETRIES] = [1000, 2];

type Policy = Config['model'];

interface Failed {
  error: ModelError;
  usage: ModelUsage | undefined;
  /** The agent's model, and then its fallbacks. */
  models: string[];
}

interface Attempt {
  model: string;
  at: Timestamp;
  makesRoom?: true;
}

/** Logs the next attempt. If there is to be none, the error is the harness's to deal with. */
export function scheduleRetry(thread: ThreadDraft, failed: Failed, policy: Policy): boolean {
  const { error, models } = failed;
  const { setbacks = [], fallback } = thread.state;
  const from = fallback?.model ?? models[0] ?? '';
  // What only a fallback refuses must not end a turn that another model may yet finish.
  if (!error.transient && (from === models[0] || fallback?.makesRoom)) return false;
  const setback = setbackFrom(failed, from, setbacks, policy);
  const next = fallback?.makesRoom
    ? nextAttempt(
        [from],
        [...setbacks, setback].filter(({ kind }) => kind !== 'too_long'),
        policy,
      )
    : nextAttempt(models, [...setbacks, setback], policy);
  if (!next) return false;

  thread.append(faultOf(error));
  const told = sessionError(error, 'retrying');
  if (next.model !== from || next.makesRoom)
    thread.append({ type: 'model.fallback', from, to: next.model, makes_room: next.makesRoom });
  if (next.model !== from)
    told.message = `${from} failed, so the turn goes on with ${next.model}. ${told.message}`;
  // The API reports an overloaded model only once the retries have run out.
  if (next.model !== from || error.failure !== 'overloaded')
    thread.append({ type: 'session.error', error: told });
  thread.append({ type: 'model.retry', at: next.at, after: setback });
  goRescheduling(thread);
  return true;
}

function setbackFrom(
  { error, usage }: Failed,
  model: string,
  earlier: FailedRequest[],
  policy: Policy,
): FailedRequest {
  const asked = error.retryAfterMs ?? 0;
  if (error.failure === 'overflow') return { model, kind: 'too_long', until: now() };
  if (!error.transient || asked > MAX_RETRY_AFTER_MS) return { model, kind: 'lasting', until: now() };
  const isCostly = error.failure === 'stalled' || (usage?.output_tokens ?? 0) >= COSTLY_TOKENS;
  const failures = earlier.filter((each) => each.model === model).length;
  const backoff = Math.min(policy.first_retry_seconds * 1000 * 2 ** failures, MAX_BACKOFF_MS);
  return {
    model,
    kind: isCostly ? 'costly' : 'passing',
    until: fromNow(Math.max(asked, backoff * (1 - Math.random() / 4))),
  };
}

/** A model that has failed once gets a second try, since one failure says little. Otherwise it is whichever can be asked soonest. */
function nextAttempt(models: string[], setbacks: FailedRequest[], policy: Policy): Attempt | undefined {
  const [present, last] = [now(), setbacks.at(-1)];
  const candidates = models.flatMap((model) => {
    const own = setbacks.filter((each) => each.model === model);
    return isWorthTrying(own, policy) ? { model, at: own.at(-1)?.until ?? '', failures: own.length } : [];
  });
  const again = candidates.find(
    ({ model, at, failures }) => model === last?.model && failures === 1 && at < fromNow(PATIENCE_MS),
  );
  const chosen = again ?? candidates.toSorted((one, other) => one.at.localeCompare(other.at))[0];
  if (chosen) return { model: chosen.model, at: chosen.at || present };
  // The last resort is a fallback that the context is too long for.
  const tooSmall = setbacks.find(({ kind }) => kind === 'too_long');
  return tooSmall && { model: tooSmall.model, at: present, makesRoom: true };
}

function isWorthTrying(setbacks: FailedRequest[], { max_retries }: Policy): boolean {
  const count = (...kinds: FailedRequest['kind'][]): number =>
    setbacks.filter(({ kind }) => kinds.includes(kind)).length;
  return (
    count('lasting', 'too_long') === 0 && count('costly') <= COSTLY_RETRIES && setbacks.length <= max_retries
  );
}
