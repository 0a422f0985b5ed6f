import type Anthropic from '@anthropic-ai/sdk';
import { idempotent } from '../client/lists.js';
import { askLine, canAsk } from '../client/questions.js';
import { err, printJson } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { safeLine } from '../safe-text.js';
import type { Removal } from './kinds.js';

export interface RemovalFlags {
  yes?: boolean;
  json?: boolean;
}

interface Target {
  path: string;
  subject: string;
  removal: Removal;
  effect: string;
}

/** Throws unless the person at the terminal says yes. */
export async function confirm(warning: string): Promise<void> {
  if (!canAsk()) throw new Failure(`${safeLine(warning)} Add --yes to go ahead.`, EXIT.usage);
  err.line(safeLine(warning));
  if (!/^y(es)?$/i.test((await askLine('Go ahead? [y/N] ')).trim()))
    throw new Failure('Nothing was changed.');
}

/** Neither an archive nor a deletion can be undone, so someone must first say yes. */
export async function removeAt(
  client: Anthropic,
  { path, subject, removal, effect }: Target,
  { yes, json }: RemovalFlags,
): Promise<void> {
  if (!yes) await confirm(`This will ${removal} ${subject}, and cannot be undone. ${effect}`);
  const answer = await (removal === 'archive'
    ? client.post(`${path}/archive`, idempotent())
    : client.delete(path));
  if (json) printJson(answer);
  else err.line(safeLine(`${removal === 'archive' ? 'Archived' : 'Deleted'} ${subject}.`));
}
