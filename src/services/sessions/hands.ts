import type { SecretWriter } from '../../catalog/secret-writer.js';
import type { HandRecords } from '../../hands/hand-records.js';
import { findHand } from '../../hands/hand-rows.js';
import type { HeldHand, Recipe } from '../../session/held-hand.js';
import type { SessionLog } from '../../session/log/log.js';
import type { Draft } from '../../session/rules/draft.js';
import { type SessionDefinition, skillsOf } from '../../session/session.js';
import { useOf } from '../../session/state/hand-use.js';
import type { Caller } from '../../store/caller.js';
import type { Database } from '../../store/database.js';
import { invalid, notFound, quote } from '../../wire/errors.js';
import { type HandAdd, type HandResource, MAIN_HAND, MAX_HANDS } from '../../wire/hands.js';
import type { AttachedStore } from '../../wire/memory.js';
import type { Page } from '../../wire/paging.js';
import { privateRefusal } from '../../wire/privacy.js';
import { repositoryPath } from '../../wire/resources.js';
import { newHand, type SessionCatalog } from './definition.js';
import { type RepositoryTokens, sealTokens } from './repository-tokens.js';

interface Parts extends Pick<SessionCatalog, 'environments' | 'outbound'> {
  database: Database;
  log: SessionLog;
  secrets: SecretWriter;
  hands: HandRecords;
}

/** The hands that a session holds. A hand belongs to none of its sessions, and lasts until the last lets go. */
export class SessionHands {
  constructor(private readonly parts: Parts) {}

  async list(workspaceId: string, id: string): Promise<Page<HandResource>> {
    const { definition } = await this.parts.log.getHead(id, { workspaceId });
    return { data: definition.hands.map(toHandResource), next_page: null };
  }

  async add({ workspaceId, receipt }: Caller, id: string, params: HandAdd): Promise<HandResource> {
    const { log, hands, secrets } = this.parts;
    const { definition } = await log.getHead(id, { workspaceId });
    const { hand, tokens } = await this.handFor(workspaceId, definition, params);
    const files = hand.borrowed ? await hands.latestCheckpoint(hand) : undefined;
    const hold = (draft: Draft): HandResource => {
      admit(draft, hand);
      draft.definition = { ...draft.definition, hands: [...draft.definition.hands, hand] };
      draft.append({ type: 'hand.attached', hand: hand.name, hand_id: hand.id });
      if (files) draft.append({ type: 'hand.checkpoint', hand: hand.name, checkpoint_id: files, calls: [] });
      return toHandResource(hand);
    };
    const commit = await log.commit(id, hold, { workspaceId }, async (sql, { head, result }) => {
      await (hand.borrowed ? hands.attach(sql, head, hand) : hands.add(sql, head, hand));
      await sealTokens(sql, secrets, workspaceId, hand, tokens);
      await receipt?.(sql, result, id);
    });
    return commit.result;
  }

  async remove(
    workspaceId: string,
    id: string,
    name: string,
  ): Promise<{ id: string; type: 'hand_released' }> {
    const { log, hands, secrets } = this.parts;
    let ended: string[] = [];
    const { result: hand } = await log.commit(
      id,
      (draft) => letGo(draft, name),
      { workspaceId },
      async (sql) => {
        ended = await hands.release(sql, id, name);
        for (const handId of ended) await secrets.erase(sql, { workspaceId, id: handId });
      },
    );
    await hands.ends.destroy(ended);
    return { id: hand.id, type: 'hand_released' };
  }

  private async handFor(
    workspaceId: string,
    definition: SessionDefinition,
    { name, hand_id, environment_id = '', resources }: HandAdd,
  ): Promise<{ hand: HeldHand; tokens: RepositoryTokens }> {
    const holder = { ...definition, skills: skillsOf(definition) };
    if (hand_id === undefined)
      return newHand(this.parts, workspaceId, holder, { name, environment_id, resources });
    const { id, recipe } = await findHand(this.parts.database.read, workspaceId, hand_id);
    return { hand: { name, id, recipe, borrowed: true }, tokens: new Map() };
  }
}

function admit(draft: Draft, hand: HeldHand): void {
  draft.requireOpen();
  const { hands, trialOf } = draft.definition;
  if (trialOf !== undefined)
    throw invalid(
      'A run of an eval keeps the hands that it began with. Fork it, and add the hand to the fork.',
    );
  if (hand.recipe.isTrial)
    throw invalid(
      'hand_id: That hand belongs to a run of an eval, and cannot be shared. Fork the run to get a copy.',
    );
  if (hands.some(({ name }) => name === hand.name))
    throw invalid(`name: This session already has a hand named ${quote(hand.name)}.`);
  const twin = hands.find(({ id }) => id === hand.id);
  if (twin) throw invalid(`hand_id: This session already holds that hand, as ${quote(twin.name)}.`);
  if (hands.length >= MAX_HANDS) throw invalid(`A session can hold at most ${MAX_HANDS} hands.`);
  if (hand.borrowed) requireSameOwner(draft.definition, hand.recipe);
  const lacking = hand.borrowed ? lackedBy(draft.definition, hand.recipe) : [];
  if (lacking.length > 0) {
    throw invalid(
      `hand_id: A hand brings its credentials along, so a session must hold them too. This one lacks ${lacking.join(', ')}.`,
    );
  }
}

/** Whoever can reach a hand's files can steer every session that holds it. */
function requireSameOwner(session: SessionDefinition, hand: Recipe): void {
  const privacy = hand.privacy ?? session.privacy;
  if (privacy && hand.privacy?.owner.id !== session.privacy?.owner.id)
    throw privateRefusal(
      privacy,
      'so a session that holds it shares hands only with their other private sessions.',
    );
}

function lackedBy({ vaultIds, hands }: SessionDefinition, recipe: Recipe): string[] {
  const identity = (url: string): string => new URL(url).origin + repositoryPath(url);
  const held = hands.flatMap((hand) => hand.recipe.resources).map(({ url }) => identity(url));
  const stores = hands[0].recipe.memoryStores ?? [];
  const isHeld = ({ memory_store_id, access }: AttachedStore): boolean =>
    stores.some(
      (own) => own.memory_store_id === memory_store_id && [access, 'read_write'].includes(own.access),
    );
  return [
    ...(recipe.memoryStores ?? [])
      .filter((store) => !isHeld(store))
      .map((store) => `${store.access} access to ${store.memory_store_id}`),
    ...recipe.vaultIds.filter((id) => !vaultIds.includes(id)),
    ...recipe.resources.map(({ url }) => url).filter((url) => !held.includes(identity(url))),
  ];
}

function letGo(draft: Draft, name: string): HeldHand {
  const { definition, state } = draft;
  const hand = definition.hands.find((each) => each.name === name);
  if (!hand) throw notFound('hand of this session', name);
  if (name === MAIN_HAND) throw invalid('A session keeps its main hand until it is deleted.');
  const isBusy = Object.values(state.threads).some(
    (thread) =>
      thread.calls.some((call) => call.hand === name) ||
      (thread.status === 'running' && useOf(thread, name).unsaved.length > 0),
  );
  if (isBusy) throw invalid(`A call on ${quote(name)} is under way. Wait for it, or send user.interrupt.`);
  const [main, ...others] = definition.hands;
  draft.definition = { ...definition, hands: [main, ...others.filter((each) => each !== hand)] };
  // The log of an archived session has ended.
  if (state.archivedAt === null) draft.append({ type: 'hand.released', hand: name });
  return hand;
}

function toHandResource({ id, name, recipe }: HeldHand): HandResource {
  const { environmentId, system = null, resources, vaultIds } = recipe;
  return { type: 'hand', id, name, environment_id: environmentId, system, resources, vault_ids: vaultIds };
}
