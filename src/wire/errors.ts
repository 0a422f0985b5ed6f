import { inspect } from 'node:util';

const ERROR_TYPES = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  405: 'invalid_request_error',
  409: 'conflict_error',
  412: 'invalid_request_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  500: 'api_error',
  503: 'api_error',
  504: 'timeout_error',
  529: 'overloaded_error',
} as const;

export interface ErrorEnvelope {
  type: 'error';
  request_id: string;
  error: {
    type: string;
    message: string;
    details?: { error_code: string; [more: string]: unknown };
    conflicting_memory_id?: string;
    conflicting_path?: string;
  };
}

/** A refusal that the client is meant to read. */
export class ApiError extends Error {
  /** What stood in the way, such as "vault archived", for the server's own callers. */
  reason?: string;

  constructor(
    readonly status: keyof typeof ERROR_TYPES,
    message: string,
    readonly code?: string,
    private readonly details?: object,
  ) {
    super(message);
  }

  because(reason: string): this {
    this.reason = reason;
    return this;
  }

  envelope(requestId: string): ErrorEnvelope {
    const details = this.code === undefined ? undefined : { error_code: this.code, ...this.details };
    return {
      type: 'error',
      request_id: requestId,
      error: { type: ERROR_TYPES[this.status], message: this.message, details },
    };
  }
}

export function invalid(message: string, code?: string): ApiError {
  return new ApiError(400, code === undefined ? message : `${message} (${code})`, code);
}

export function notFound(kind: string, id: string): ApiError {
  const code = kind === 'environment' ? 'environment_not_found' : undefined;
  return new ApiError(404, `No ${kind} has the id ${quote(id)}.`, code).because(`${kind} missing`);
}

export function notSupported(feature: string): string {
  return `Cuttle does not support ${feature} yet.`;
}

/** A client's text, short and harmless enough to put in a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 100 ? `${text.slice(0, 100).toWellFormed()}…` : text);
}

/** Such as `ENOENT`, for an error from the system. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error ? String(error.code) : undefined;
}

/** Users' code may throw anything. */
export function messageOf(error: unknown): string {
  const said = error instanceof Error ? error.message : error;
  return typeof said === 'string' ? said : inspect(said);
}

export function isNotFound(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status === 404;
}

/** Gives undefined in place of a 404. */
export function ifFound<Item>(lookup: Promise<Item>): Promise<Item | undefined> {
  return lookup.catch((error: unknown) => (isNotFound(error) ? undefined : Promise.reject(error)));
}
