// Refusals that name the field of the request which caused them.

import { ApiError } from '../../wire/errors.js';

/**
 * Puts a refusal of `work` under `field`. Where the refusal names a field of its own, `within` says what that is called
 * beneath `field`, and any other is dropped.
 */
export async function underField<Result>(
  field: string,
  work: () => Result | Promise<Result>,
  within: (inner: string) => string | undefined = () => undefined,
): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof ApiError) || error.status >= 500) throw error;
    const [, inner, rest = error.message] = /^([a-z][\w."-]*): (.*)$/s.exec(error.message) ?? [];
    const path = [field, inner && within(inner)].filter(Boolean).join('.');
    throw new ApiError(error.status, path ? `${path}: ${rest}` : error.message, error.code);
  }
}
