// From a model's failure to the Messages API's error. A client is told what the provider said only if the request is at
// fault, since the rest is about the operator's account.

import { ApiError, quote } from '../../wire/errors.js';
import type { ModelError } from '../model.js';

/** URLs, and what names an account at AWS, Google Cloud or OpenAI. */
const ADDRESSES = /\bhttps?:\/\/[^\s"')]+|\barn:aws[^\s"')]+|\bprojects\/[^\s"')]+|\borg[-_]\w{16,}/g;

export function toApiError({ failure, message, summary, status }: ModelError, model: string): ApiError {
  const provider = `The provider of ${quote(model)}`;
  switch (failure) {
    case 'invalid_request':
    case 'overflow':
      return new ApiError(status === 413 ? 413 : 400, message.replace(ADDRESSES, '[address]'));
    case 'billing':
      return new ApiError(402, `${provider} says that this server's account is out of funds.`);
    case 'rate_limited':
      return new ApiError(429, `${provider} is limiting this server's requests. Try again later.`);
    case 'overloaded':
      return new ApiError(529, `${provider} is overloaded. Try again later.`);
    case 'stalled':
      return new ApiError(504, summary);
    case 'unavailable':
      return new ApiError(500, `${provider} failed, or could not be reached. Try again later.`);
    case 'malformed':
      return new ApiError(500, summary);
    case 'misconfigured':
      if (status === 404) return new ApiError(404, `model: ${provider} has no such model.`);
      return new ApiError(
        500,
        status ? `${summary}. Run \`cuttle doctor\` on the server to see why.` : summary,
      );
  }
}
