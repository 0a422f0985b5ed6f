// Makes every action safe to try again, however many requests it takes. Until an action has succeeded, each of its
// requests has the same Idempotency-Key as it had the last time, even after a reload.

/** After so long, the same request is a new wish, and not another try. */
const REMEMBERED_MS = 15 * 60_000;
const STORED = 'cuttle.attempt ';

let actionsUnderWay = 0;
/** The subjects of the requests that have been answered since an action last ended. */
const answered = new Set<string>();

export function beginAction(): void {
  actionsUnderWay += 1;
}

export function endAction(hasSucceeded: boolean): void {
  actionsUnderWay -= 1;
  if (hasSucceeded) for (const subject of answered) sessionStorage.removeItem(STORED + subject);
  answered.clear();
}

/** The request may or may not have reached the server. */
export class LostReply extends Error {}

/** As `fetch`. A POST that is part of an action is done only once. */
export async function fetchOnce(url: string, init: RequestInit & { headers: Headers }): Promise<Response> {
  const { method, headers, body } = init;
  // Signing in is left out, since a repeated answer would set no cookie.
  if (actionsUnderWay === 0 || method !== 'POST' || headers.has('x-api-key')) return fetch(url, init);
  const subject = subjectOf(url);
  headers.set('idempotency-key', `console-${digest(`${seedFor(subject)} ${url} ${describe(body)}`)}`);
  const response = await fetch(url, init).catch((cause: unknown) => {
    throw new LostReply('No reply came.', { cause });
  });
  if (response.ok) answered.add(subject);
  return response;
}

/** Such as `/v1/deployments/ID`. A success ends every attempt on its subject, so Pause works again after Resume. */
function subjectOf(url: string): string {
  return new URL(url).pathname.split('/').slice(0, 4).join('/');
}

/** It never leaves the tab, so a key says nothing of the secrets in its request. */
function seedFor(subject: string): string {
  const [kept, usedAt] = sessionStorage.getItem(STORED + subject)?.split(' ') ?? [];
  const isFresh = kept !== undefined && Date.now() - Number(usedAt) < REMEMBERED_MS;
  const seed = isFresh ? kept : crypto.getRandomValues(new Uint32Array(4)).join('-');
  sessionStorage.setItem(STORED + subject, `${seed} ${Date.now()}`);
  return seed;
}

function describe(body: RequestInit['body']): string {
  const brief = (part: unknown): unknown =>
    part instanceof File ? [part.name, part.size, part.lastModified] : part;
  return JSON.stringify(body instanceof FormData ? [...body.values()].map(brief) : brief(body));
}

/** FNV-1a. A page that is served over plain HTTP to another machine has no `crypto.subtle`. */
function digest(text: string): string {
  return new TextEncoder()
    .encode(text)
    .reduce((hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n), 0xcbf29ce484222325n)
    .toString(36);
}
