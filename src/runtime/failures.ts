// What the runtime makes of a failure: an error for the client, and a fault for the operator.

import type { Config } from '../config/config.js';
import { HarnessFailure } from '../harness/failure.js';
import { ModelError, UnusableOutput } from '../model/model.js';
import type { Fault } from '../session/events.js';
import type { ThreadState } from '../session/state/thread-state.js';
import { messageOf } from '../wire/errors.js';
import type { SessionError } from '../wire/events.js';

const ERROR_TYPES = {
  overloaded: 'model_overloaded_error',
  rate_limited: 'model_rate_limited_error',
  billing: 'billing_error',
  unavailable: 'model_request_failed_error',
  invalid_request: 'model_request_failed_error',
  overflow: 'compaction_limit_reached_error',
  misconfigured: 'model_request_failed_error',
  malformed: 'model_request_failed_error',
  stalled: 'model_request_failed_error',
} as const;

class RunawayError extends Error {}

/** Throws if the turn should not be given another model request. */
export function checkRunaway({ rounds, cuts }: ThreadState, limits: Config['turns']): void {
  if (rounds >= limits.max_tool_rounds) {
    throw new RunawayError(
      `The turn reached the limit of ${limits.max_tool_rounds} rounds of tool use. Send a message to go on.`,
    );
  }
  if (cuts >= limits.max_cut_responses) {
    throw new RunawayError(
      `${limits.max_cut_responses} responses in a row were cut off by the model's output limit, or had a call that could not be read.`,
    );
  }
}

export function sessionError(error: unknown, status: 'retrying' | 'exhausted'): SessionError {
  const retry_status = { type: status };
  if (error instanceof ModelError)
    return { type: ERROR_TYPES[error.failure], message: error.message, retry_status };
  if (error instanceof RunawayError)
    return { type: 'tool_use_limit_reached_error', message: error.message, retry_status };
  return { type: 'unknown_error', message: `The harness failed: ${messageOf(error)}`, retry_status };
}

export function faultOf(error: unknown): Fault {
  return { ...described(error), ...(isOwnDoing(error) && { is_own_doing: true }) };
}

function isOwnDoing(error: unknown): boolean {
  if (error instanceof ModelError) return error.failure === 'overflow' || error instanceof UnusableOutput;
  return error instanceof RunawayError || error instanceof HarnessFailure;
}

/** A provider's or a harness's own words can quote the conversation, so a fault has only ours, and where it was thrown. */
function described(error: unknown): Fault {
  if (error instanceof ModelError) return { type: 'fault', part: 'model', message: error.summary };
  if (error instanceof RunawayError) return { type: 'fault', part: 'model', message: error.message };
  const where =
    error instanceof Error
      ? String(error.stack)
          .replace(messageOf(error), '')
          .match(/^ +(at .*)$/m)?.[1]
      : undefined;
  return {
    type: 'fault',
    part: 'harness',
    message: `The harness threw an error ${where ?? 'with no stack'}`,
  };
}
