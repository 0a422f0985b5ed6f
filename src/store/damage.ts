import { ApiError } from '../wire/errors.js';
import type { SessionError } from '../wire/events.js';
import { sessionWarning } from '../wire/events.js';

const MISSING = "These are missing from the sandbox, because the server's stored copy is damaged";

const MOST_NAMED = 20;

/** Stored bytes are missing, or are not those that were written. A store that cannot be reached is another error. */
export class DamagedError extends ApiError {
  constructor(what: string, advice = 'Storing the same bytes again mends it.') {
    super(
      500,
      `The stored copy of ${what} is damaged. ${advice} \`cuttle doctor --deep\` on the server names all that is hurt.`,
      'data_damaged',
    );
  }
}

/** For `catch`: damage gives undefined, and any other error is thrown again. */
export function unlessDamaged(error: unknown): undefined {
  if (!(error instanceof DamagedError)) throw error;
}

/** Gives the same bytes. If they are damaged, the error calls them `what`. */
export async function* withDamageNamed(what: string, bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    yield* bytes;
  } catch (error) {
    throw error instanceof DamagedError ? new DamagedError(what) : error;
  }
}

/** Reads bytes only to find out whether they are damaged. */
export async function readThrough(bytes: AsyncIterable<Buffer>): Promise<void> {
  for await (const _ of bytes);
}

/** The first few names, and how many others there are. */
export function someOf(names: string[]): string {
  const others = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(', ') + (others > 0 ? ` and ${others} more` : '');
}

/** What went wrong in setting up a sandbox. The mark is Cuttle's own, and no client sees it. */
export type SetupProblem = SessionError & { isLoss?: true };

/** What the model and the client are told of paths that a sandbox has to do without. */
export function lossesOf(paths: string[]): SetupProblem[] {
  if (paths.length === 0) return [];
  const message = `${MISSING}: ${someOf(paths)}.`;
  return [{ ...sessionWarning(message), isLoss: true }];
}
