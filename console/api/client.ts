// The official SDK, signed in by the browser's cookie in place of a key.

import Anthropic, { APIConnectionError, APIError } from '@anthropic-ai/sdk';
import { PROOF_PROTOCOL_PREFIX, SOCKET_PROTOCOL } from '../../src/wire/visits.js';
import { fetchOnce, LostReply } from './attempts.js';
import { reworded } from './refusals.js';

const PROOF = 'cuttle.proof';

export const api = new Anthropic({
  baseURL: location.origin,
  dangerouslyAllowBrowser: true,
  apiKey: null,
  defaultHeaders: { authorization: null },
  maxRetries: 0,
  fetch(url, init) {
    const headers = new Headers(init?.headers);
    headers.set('x-cuttle-proof', localStorage.getItem(PROOF) ?? '');
    return fetchOnce(String(url), { ...init, headers });
  },
});

/** A WebSocket to a route of the API. */
export function openSocket(path: string): WebSocket {
  const proof = PROOF_PROTOCOL_PREFIX + (localStorage.getItem(PROOF) ?? '');
  return new WebSocket(location.origin.replace('http', 'ws') + path, [SOCKET_PROTOCOL, proof]);
}

export function hasSignedIn(): boolean {
  return localStorage.getItem(PROOF) !== null;
}

export async function signInByLink(token: string): Promise<void> {
  const { proof } = await api.post<{ proof: string }>('/v1/sign_in', { headers: { 'x-api-key': token } });
  localStorage.setItem(PROOF, proof);
}

/** The key is sent once, and kept nowhere. */
export async function signInByKey(key: string): Promise<void> {
  const { url } = await api.post<{ url: string }>('/v1/sign_in_links', { headers: { 'x-api-key': key } });
  await signInByLink(new URL(url).hash.slice(1));
}

export async function signOut(): Promise<void> {
  // A sign-in that has already ended needs no ending.
  await api.delete('/v1/sign_in').catch((error: unknown) => statusOf(error) === 401 || Promise.reject(error));
  localStorage.removeItem(PROOF);
  sessionStorage.clear();
  location.assign('/');
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof APIError ? error.status : undefined;
}

/** What went wrong, for a person to read. */
export function messageOf(error: unknown): string {
  if (error instanceof APIConnectionError && error.cause instanceof LostReply)
    return 'The server did not reply. Try again: this will not be done twice.';
  if (error instanceof APIConnectionError) return 'The server cannot be reached.';
  const said: unknown = error instanceof APIError ? Object(Object(error.error).error).message : undefined;
  if (typeof said === 'string') return reworded(said);
  return error instanceof Error ? error.message : String(error);
}

/** Saves what a route answers as a file. A plain link would not be signed in. */
export async function download(path: string, name: string, query?: object): Promise<void> {
  const bytes = await (await api.get(path, { query }).asResponse()).blob();
  const href = URL.createObjectURL(bytes.slice(0, bytes.size, 'application/octet-stream'));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
