// What makes a session a trial. The proxy and the memory stores know only a hand, so each recipe says it too.

import { type HeldHand, type Recipe, traitsOf } from '../../session/held-hand.js';
import type { Draft } from '../../session/rules/draft.js';
import type { SessionDefinition } from '../../session/session.js';
import { invalid, quote } from '../../wire/errors.js';

/** What a fork is given, if it is to be a trial. No route takes this from a client. */
export interface Trial {
  /** The id of the eval or the saved case. */
  of: string;
  /** It has these in place of its parent's. */
  vaultIds?: string[] | null;
  /** Set if it has the files and none of the events, as if it were a new session. */
  isFilesOnly?: boolean;
  maxSteps?: number;
  adapt?(definition: SessionDefinition): SessionDefinition;
  /** Gives it work, in its first commit. The caller wakes it. */
  open?(draft: Draft): unknown;
}

/** With no id, it gives an ordinary session. The hands must be new ones, which no other session holds. */
export function withTrialOf(definition: SessionDefinition, trialOf: string | undefined): SessionDefinition {
  const [main, ...others] = definition.hands;
  const marked = (hand: HeldHand): HeldHand => {
    if (trialOf) requireContained(hand.recipe);
    return { ...hand, recipe: { ...hand.recipe, isTrial: trialOf ? true : undefined } };
  };
  return { ...definition, trialOf, hands: [marked(main), ...others.map(marked)] };
}

/** Only in the server's own sandboxes can it be sure that no real file changes, and that nothing is pushed. */
export function requireContained({ config, environmentId }: Pick<Recipe, 'config' | 'environmentId'>): void {
  if (traitsOf({ config }).runsOn === 'sandbox') return;
  throw invalid(
    `environment: ${quote(environmentId)} is self-hosted, where an eval's runs could change real files. Choose a cloud environment.`,
  );
}
