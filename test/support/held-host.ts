import { gate } from './conversation.js';
import { upstream } from './upstream.js';

/** A host that answers nothing until it is released, and then says that it has no such thing. */
export async function heldHost() {
  const { open, opened } = gate();
  const { url } = await upstream((_, response) => opened.then(() => response.writeHead(404).end()));
  const repository = { type: 'github_repository', url: `${url}/acme/app`, authorization_token: 'the-secret' };
  return { repository, command: `curl -s ${url}/?token=the-secret`, release: open };
}
