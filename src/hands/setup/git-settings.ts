// The part of git's configuration that is one hand's own. The rest is the same in every sandbox, and includes it.

import { type Recipe, traitsOf } from '../../session/held-hand.js';
import { HAND_GIT_CONFIG, type NetworkSettings } from '../network.js';

export function gitSettingsOf(recipe: Recipe): NetworkSettings['files'] {
  const author = traitsOf(recipe).sandbox?.git_author;
  const sections = author ? [`[user]\nname = ${quoted(author.name)}\nemail = ${quoted(author.email)}\n`] : [];
  // Submodules are often named by SSH URLs, and the proxy can add a token only to HTTP.
  for (const { origin, hostname } of recipe.resources.map(({ url }) => new URL(url))) {
    const spellings = [`git@${hostname}:`, `ssh://git@${hostname}/`];
    sections.push(
      `[url ${quoted(`${origin}/`)}]\n`,
      ...spellings.map((url) => `insteadOf = ${quoted(url)}\n`),
    );
  }
  return sections.length > 0 ? { [HAND_GIT_CONFIG]: sections.join('') } : {};
}

/** The API takes no line break in any of these. */
function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&')}"`;
}
