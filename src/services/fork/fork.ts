import type { Agents } from '../../catalog/agents.js';
import type { Files } from '../../catalog/files.js';
import { patched } from '../../catalog/resources.js';
import type { SecretWriter } from '../../catalog/secret-writer.js';
import { checkOneOfEachName } from '../../catalog/skills/pins.js';
import type { Vaults } from '../../catalog/vaults/vaults.js';
import type { HandRecords } from '../../hands/hand-records.js';
import type { MountedUpload } from '../../hands/mounts/uploads.js';
import { capabilitiesOf } from '../../model/capabilities.js';
import type { CheckpointRecord, Forked } from '../../session/events.js';
import { type HeldHand, traitsOf } from '../../session/held-hand.js';
import type { SessionLog } from '../../session/log/log.js';
import { inheritDefinitions } from '../../session/log/snapshots.js';
import { undeliveredEventIds } from '../../session/rules/copied-logs.js';
import type { Draft } from '../../session/rules/draft.js';
import { type SessionDefinition, type SessionHead, skillsOf } from '../../session/session.js';
import { firstBudget, type Pricing } from '../../session/state/budget.js';
import { toResource } from '../../session/state/resource.js';
import { hasWork } from '../../session/state/state.js';
import type { Caller } from '../../store/caller.js';
import type { Database } from '../../store/database.js';
import { SYSTEM_ACTOR } from '../../wire/actors.js';
import { modelParams } from '../../wire/agents.js';
import { invalid, quote } from '../../wire/errors.js';
import { HARNESS_KEY } from '../../wire/harnesses.js';
import { parse } from '../../wire/parse.js';
import { requireOwner } from '../../wire/privacy.js';
import type { AgentReference, SessionFork, SessionResource } from '../../wire/sessions.js';
import type { PinnedSkill } from '../../wire/skills.js';
import { attachVaults, checkMcpHosts } from '../sessions/definition.js';
import { copyTokens } from '../sessions/repository-tokens.js';
import { type Trial, withTrialOf } from '../sessions/trials.js';
import { replaceMountedFiles, saveUploads } from '../sessions/uploads.js';
import { lateCheckpoints } from './files.js';
import { copyOfHand, copyUploads, refuseFilesOnWorkers } from './hands.js';
import { openFork } from './opening.js';
import { awaitsModel, headAt } from './point.js';

interface Parts {
  database: Database;
  log: SessionLog;
  agents: Agents;
  files: Files;
  vaults: Vaults;
  secrets: SecretWriter;
  hands: HandRecords;
  config: Pricing;
}

/** Starts a session from a point of another. It shares the events and the stored files, and owns all else. */
export async function fork(
  parts: Parts,
  { workspaceId, actor = SYSTEM_ACTOR, payer, receipt }: Caller,
  parentId: string,
  params: SessionFork,
  trial?: Trial,
): Promise<SessionResource> {
  const { database, log, secrets, hands } = parts;
  const parent = await log.getHead(parentId, { workspaceId });
  const point = params.event_id == null ? parent : await headAt(database.read, parent, params.event_id);
  // An idle sandbox is saved once more at its end, with no record in the log.
  const latest = point === parent && !hasWork(parent.state) ? await hands.latestCheckpoints(parentId) : {};

  refuseFilesOnWorkers(point);
  const { skills, ...asked } = await redefine(parts, point, params);
  const redefined = trial?.adapt?.(asked) ?? asked;
  const [main, ...others] = redefined.hands;
  const { agent } = redefined;
  const vaults = await vaultsOf(parts, { workspaceId, actor }, parent.definition, trial);
  const uploads: MountedUpload[] = [];
  const own = async (hand: HeldHand): Promise<HeldHand> => {
    const copies = await copyUploads(database.read, hand);
    uploads.push(...copies);
    return replaceMountedFiles(
      copyOfHand(hand, { agent, skills, ...vaults }, trial !== undefined),
      copies.map(({ resource }) => resource),
    );
  };
  const copied: SessionDefinition = {
    ...redefined,
    ...vaults,
    createdBy: actor,
    payer,
    deploymentId: undefined,
    maxSteps: trial?.maxSteps,
    ...firstBudget(parts.config, agent, patched(redefined.budget, params.budget, null)),
    hands: [await own(main), ...(await Promise.all(others.map(own)))],
  };
  const definition = withTrialOf(copied, trial?.of);
  // A trial's tokens were given only to fetch with, and an ordinary session could push with them.
  const keepsTokens = trial !== undefined || parent.definition.trialOf === undefined;
  const files = await filesOf(log, point, latest);
  const forked: Forked = {
    type: 'session.forked',
    session_id: parentId,
    event_id: params.event_id ?? point.state.lastEventId,
    unfinished: await awaitsModel(database.read, point),
  };

  const waiting = await log.findEvents(point, undeliveredEventIds(point.state));
  const begin = (draft: Draft): SessionResource => {
    if (trial?.isFilesOnly) for (const record of withInherited(point, files)) draft.append(record);
    else openFork(draft, forked, files, waiting);
    trial?.open?.(draft);
    return toResource(draft.head);
  };
  const prefix = trial?.isFilesOnly ? undefined : { sessionId: parentId, length: point.state.length };
  const commit = await log.create(
    { workspaceId, definition, prefix },
    begin,
    async (sql, { head, result }) => {
      const checkpoints = new Map(Object.entries(head.state.checkpoints));
      for (const [index, copy] of definition.hands.entries()) {
        const original = redefined.hands[index] ?? main;
        await hands.copy(sql, head, copy, { handId: original.id, checkpointId: checkpoints.get(copy.name) });
        if (keepsTokens) await copyTokens(sql, secrets, workspaceId, copy, original.recipe.resources);
      }
      if (prefix) await inheritDefinitions(sql, point, head.id);
      await saveUploads(sql, parts.files, head, uploads);
      await receipt?.(sql, result, head.id);
    },
  );
  return commit.result;
}

/** They go by the parent as it is now, since an event that it inherited may be from a session with other vaults. */
async function vaultsOf(
  parts: Parts,
  caller: Caller,
  { vaultIds, privacy }: SessionDefinition,
  trial: Trial | undefined,
): Promise<Pick<SessionDefinition, 'vaultIds' | 'privacy'>> {
  if (!trial) return { vaultIds, privacy };
  requireOwner(caller.actor, privacy, 'go on from a session that holds it');
  return { privacy, ...(await attachVaults(parts, caller, trial.vaultIds)) };
}

async function redefine(
  { agents, log }: Parts,
  point: SessionHead,
  params: SessionFork,
): Promise<SessionDefinition & { skills: PinnedSkill[] }> {
  const definition = { ...point.definition, title: patched(point.definition.title, params.title, null) };
  const reference = agentFor(definition, params);
  if (!reference) return { ...definition, skills: skillsOf(definition) };
  const { skills, ...snapshot } = await agents.snapshot(point.workspaceId, reference);
  const { agent } = snapshot;
  if (!capabilitiesOf(agent.model.id).systemMessages) {
    const [message] = (await log.search(point, { types: ['system.message'], limit: 1 })).events;
    if (message) {
      throw invalid(
        `agent: The model ${quote(agent.model.id)} takes no system.message. Choose another, or fork before ${message.id}`,
        'model_does_not_support_mid_conversation_system',
      );
    }
  }
  if (!traitsOf(definition.hands[0].recipe).serverMounts) checkOneOfEachName(skills);
  return { ...checkMcpHosts({ ...definition, ...snapshot }), skills };
}

/** A new model or harness alone leaves the rest as it was at the fork point, with the session's own overrides. */
function agentFor(
  definition: SessionDefinition,
  { agent, model, harness }: SessionFork,
): SessionFork['agent'] {
  if (!model && !harness) return agent;
  const changes = {
    type: 'agent_with_overrides',
    ...(model && { model }),
    ...(harness && { harness }),
  } as const;
  if (agent) return { ...agent, ...changes };
  return { ...referenceTo(definition), ...changes };
}

/** What would give a new session the agent that this one has, with its overrides. */
export function referenceTo({
  agent,
  agentMetadata,
}: SessionDefinition): Extract<AgentReference, { type: 'agent_with_overrides' }> {
  const { id, version, system, tools, mcp_servers, skills } = agent;
  const own = { model: parse(modelParams, agent.model), harness: agentMetadata[HARNESS_KEY] };
  return { type: 'agent_with_overrides', id, version, system, tools, mcp_servers, skills, ...own };
}

/** For a log that has no prefix: each hand's last checkpoint, as if it had been uploaded. */
function withInherited({ state }: SessionHead, files: CheckpointRecord[]): CheckpointRecord[] {
  const last = new Map([
    ...Object.entries(state.checkpoints),
    ...files.map(({ hand, checkpoint_id }) => [hand, checkpoint_id] as const),
  ]);
  return [...last].map(([hand, checkpoint_id]) => ({
    type: 'hand.checkpoint',
    hand,
    checkpoint_id,
    calls: [],
  }));
}

/** The records that a fork needs beyond those of its prefix, for its log to name the files that it starts with. */
async function filesOf(
  log: SessionLog,
  point: SessionHead,
  latest: Record<string, string>,
): Promise<CheckpointRecord[]> {
  const late = await lateCheckpoints(log, point);
  const unlogged = Object.entries(latest)
    .filter(([hand, id]) => id !== point.state.checkpoints[hand])
    .map(([hand, checkpoint_id]) => ({ hand, checkpoint_id, calls: [] }));
  return [...late, ...unlogged].map(({ hand, checkpoint_id, calls }) => ({
    type: 'hand.checkpoint',
    hand,
    checkpoint_id,
    calls,
  }));
}
