import { once } from 'node:events';
import { DeadlineError, withDeadline } from '../../base/deadline.js';
import { ModelError } from '../model.js';

const TIMEOUT_SECONDS = 30;
const PASSING = /^(ECONN\w+|ETIMEDOUT|EAI_AGAIN|E\w+UNREACH|TimeoutError|429|5\d\d)$/;

/** Waits for a cloud's library, which takes no signal. Its errors can quote a credential, so only their kind is passed on. */
export async function credentialsFrom<Credentials>(
  cloud: string,
  obtain: () => Promise<Credentials>,
  signal: AbortSignal,
): Promise<Credentials> {
  const orAbort = (ended: AbortSignal): Promise<Credentials> =>
    Promise.race([obtain(), once(ended, 'abort').then(() => Promise.reject(ended.reason))]);
  try {
    return await withDeadline(TIMEOUT_SECONDS, signal, orAbort);
  } catch (error) {
    signal.throwIfAborted();
    const kind = kindOf(error);
    throw new ModelError(
      PASSING.test(kind) ? 'unavailable' : 'misconfigured',
      `This server could not get credentials for ${cloud} (${kind}). docs/reference/server/models.md says where it looks.`,
    );
  }
}

function kindOf(error: unknown): string {
  if (error instanceof DeadlineError) return 'TimeoutError';
  if (!(error instanceof Error)) return 'unknown';
  return String(('status' in error && error.status) || ('code' in error && error.code) || error.name);
}
