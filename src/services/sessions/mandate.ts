// What an owner allows a deployment to do with a private vault while they are away.

import { hash } from 'node:crypto';
import type { SessionDefinition } from '../../session/session.js';
import { type Privacy, privateRefusal } from '../../wire/privacy.js';
import { rosterKey, teamOf } from '../../wire/sessions.js';

export interface Mandate {
  privacy: Privacy;
  /** Of the parts of a run that other people can edit, as they were when the owner saved the deployment. */
  digest: string;
}

export function mandateFor(definition: SessionDefinition): Mandate | undefined {
  const { privacy, agent, hands } = definition;
  if (!privacy) return undefined;
  const { description, config, skills } = hands[0].recipe;
  const editable = [teamOf(agent).map(rosterKey), description, config, skills];
  return { privacy, digest: hash('sha256', JSON.stringify(editable), 'base64url') };
}

export function requireWithin(mandate: Mandate, definition: SessionDefinition): void {
  const needed = mandateFor(definition);
  if (needed && needed.digest !== mandate.digest)
    throw privateRefusal(
      needed.privacy,
      "and this deployment's environment or skills have changed since they saved it. To approve that, they can update it with its vault_ids.",
    );
}
