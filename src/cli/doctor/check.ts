import { codeOf, messageOf } from '../../wire/errors.js';

export interface Check {
  name: string;
  status: 'ok' | 'failed' | 'skipped';
  detail: string;
  /** Set if it failed, or could be better. */
  fix: string | null;
}

/** What is wrong, and what to do about it. */
export class CheckFailure extends Error {
  constructor(
    message: string,
    readonly fix: string,
  ) {
    super(message);
  }
}

/** `examine` says what it found, or throws. `fix` is for an error that brings none of its own. */
export async function check(name: string, fix: string, examine: () => Promise<string>): Promise<Check> {
  try {
    return { name, status: 'ok', detail: await examine(), fix: null };
  } catch (error) {
    // A refused connection to a name with several addresses has no message.
    const detail = messageOf(error) || String(codeOf(error));
    return { name, status: 'failed', detail, fix: error instanceof CheckFailure ? error.fix : fix };
  }
}

export function skipped(name: string, detail: string): Check {
  return { name, status: 'skipped', detail, fix: null };
}
