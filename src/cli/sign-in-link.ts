import type { SignInLink } from '../wire/access.js';
import { connect } from './client/connection.js';
import { count } from './client/format.js';
import { err, out, printJson } from './client/terminal.js';
import { safeLine } from './safe-text.js';

export async function printSignInLink({ json }: { json?: boolean }): Promise<void> {
  const { client, local } = await connect();
  const link = await client.post<SignInLink>('/v1/sign_in_links');
  if (json) return printJson(link);
  out.line(safeLine(link.url));
  const minutes = Math.round((Date.parse(link.expires_at) - Date.now()) / 60_000);
  const until = local?.isTemporary ? ' This server ends with the command that started it.' : '';
  err.line(err.paint('dim', `The link works once, within ${count(minutes, 'minute')}.${until}`));
}
