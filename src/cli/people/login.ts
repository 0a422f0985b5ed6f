// Signing in from a terminal. The browser may be on any machine, since the person carries the provider's answer back.

import { createInterface } from 'node:readline';
import Anthropic from '@anthropic-ai/sdk';
import type { NewKey } from '../../catalog/keys.js';
import type { Identity } from '../../wire/access.js';
import { messageOf } from '../../wire/errors.js';
import type { SignInAttempt } from '../../wire/people.js';
import { checkedUrl, chosenServer, clientFor, connect } from '../client/connection.js';
import { findNamed, noneNamed } from '../client/lists.js';
import { forgetLogin, readLogins, saveLogin } from '../client/logins.js';
import { askLine, canAsk } from '../client/questions.js';
import { err, out, printJson } from '../client/terminal.js';
import { EXIT, Failure, failureOf } from '../exit.js';
import { safeLine } from '../safe-text.js';

export async function login(given: string | undefined, { workspace }: { workspace?: string }): Promise<void> {
  const url = given === undefined ? chosenServer() : checkedUrl(given, 'The server');
  if (!url)
    throw new Failure('Name the server, as in `cuttle login https://cuttle.example.com`.', EXIT.usage);
  const earlier = readLogins().keys[url];

  // These two routes take no key. A code works once, so it is never sent again.
  const newcomer = clientFor(url, 'none', { isLogin: true });
  const attempt = await newcomer.post<SignInAttempt>('/v1/sign_in/start', { body: { client: 'cli' } });
  err.line('Open this link in a browser, on any machine, and sign in:');
  out.line(safeLine(attempt.url));
  const body = { secret: attempt.secret, response: responseIn(await readCode(), url) };
  const { key } = await newcomer.post<NewKey>('/v1/sign_in/finish', { body, maxRetries: 0 });
  saveLogin(url, key, { isCurrent: true });
  if (earlier) await signOut(url, earlier).catch(() => {});

  if (workspace !== undefined) await moveLogin(url, workspace);
  await describeLogin(url);
  if (process.env.CUTTLE_API_KEY?.trim() || chosenServer() !== url)
    err.line('Commands follow CUTTLE_URL, CUTTLE_API_KEY and CUTTLE_DATA_DIR first. Unset them to use this.');
}

export async function logout(): Promise<void> {
  const { url, key } = savedLogin(chosenServer());
  forgetLogin(url);
  await signOut(url, key).catch((error: unknown) => {
    const failure = failureOf(error);
    const outcome = 'This machine has forgotten the sign-in, but it lasts until it expires or is revoked.';
    throw new Failure(`${messageOf(failure ?? error)} ${outcome}`, failure?.exitCode);
  });
  err.line(safeLine(`Signed out of ${url}.`));
}

export async function switchWorkspace(workspace: string): Promise<void> {
  const { url } = savedLogin(chosenServer());
  await moveLogin(url, workspace);
  await describeLogin(url);
}

export async function whoami({ json }: { json?: boolean }): Promise<void> {
  const { client, url } = await connect();
  const identity = await client.get<Identity>('/v1/identity');
  if (json) return printJson({ ...identity, url });
  for (const line of describe(identity, url)) out.line(line);
}

function savedLogin(url: string | undefined): { url: string; key: string } {
  const key = url && readLogins().keys[url];
  if (url && key) return { url, key };
  throw new Failure(
    `You are not signed in${url ? ` to ${url}` : ''}. Run \`cuttle login <url>\`.`,
    EXIT.refused,
  );
}

const clientOfLogin = (url: string): Anthropic => clientFor(url, savedLogin(url).key, { isLogin: true });

async function moveLogin(url: string, wanted: string): Promise<void> {
  const client = clientOfLogin(url);
  const workspace = findNamed((await client.get<Identity>('/v1/identity')).workspaces, 'workspace', wanted);
  if (!workspace) throw noneNamed('workspace of yours', wanted);
  const { key } = await client.post<NewKey>('/v1/sign_in/switch', { body: { workspace_id: workspace.id } });
  saveLogin(url, key, { isCurrent: false });
}

async function describeLogin(url: string): Promise<void> {
  for (const line of describe(await clientOfLogin(url).get<Identity>('/v1/identity'), url)) err.line(line);
}

function describe({ actor, role, workspace_id, workspaces, expires_at }: Identity, url: string): string[] {
  const others = workspaces.filter(({ id }) => id !== workspace_id).map(({ name }) => name);
  return [
    `${actor.name} (${actor.id}) at ${url}`,
    `Workspace: ${workspaces.find(({ id }) => id === workspace_id)?.name ?? workspace_id}, as ${role}`,
    ...(others.length > 0 ? [`For \`cuttle switch\`: ${others.join(', ')}`] : []),
    ...(expires_at ? [`Expires: ${new Date(expires_at).toLocaleString()}`] : []),
  ].map(safeLine);
}

/** One that has already ended needs no ending. */
async function signOut(url: string, key: string): Promise<void> {
  await clientFor(url, key, { isLogin: true })
    .delete('/v1/sign_in')
    .catch((error: unknown) => error instanceof Anthropic.AuthenticationError || Promise.reject(error));
}

/** A server can pass on another's link, and would sign in there with the code. So a code names the server that showed it. */
function responseIn(code: string, url: string): string {
  const shown = URL.parse(code);
  if (!shown?.search)
    throw new Failure(
      'That is not the whole code. Run `cuttle login` again, and copy all of it.',
      EXIT.usage,
    );
  if (shown.origin !== new URL(url).origin)
    throw new Failure(
      `This code is for ${shown.origin}, so it was not sent to ${url}. To sign in there, run \`cuttle login ${shown.origin}\`.`,
      EXIT.refused,
    );
  return shown.search.slice(1);
}

async function readCode(): Promise<string> {
  if (canAsk()) return (await askLine('Then paste the code that it shows: ')).replace(/\s/g, '');
  for await (const line of createInterface({ input: process.stdin })) if (line.trim()) return line.trim();
  throw new Failure('No code was given on stdin. Run `cuttle login` in a terminal.', EXIT.usage);
}
