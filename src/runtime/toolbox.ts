import type { Config } from '../config/config.js';
import type { HandOffer, OwnTools } from '../hands/hand.js';
import { instructionsFor } from '../hands/instructions.js';
import { unknownFields } from '../hands/sandbox/tools.js';
import { skillInstructions } from '../hands/skills/announcement.js';
import { type ToolDefinition, unreadableIn } from '../model/model.js';
import type { PriceConfig } from '../model/prices.js';
import type { McpListing } from '../proxies/tool-proxy.js';
import type { CallEvent, NewEvent } from '../session/events.js';
import { type HeldHand, traitsOf } from '../session/held-hand.js';
import { roleOf } from '../session/state/roles.js';
import { MAIN_HAND, splitToolName } from '../wire/hands.js';
import { rosterOf } from '../wire/multiagent.js';
import { type AvailableTool, availableTools, eventFor } from './agent-tools.js';
import { chargeFor } from './effects/charges.js';
import type { Judge, PermissionVerdict, ProposedCall } from './effects/judge.js';
import { mcpInstructions } from './mcp-instructions.js';
import type { Run } from './run.js';
import type { CheckSchema } from './scripts/script.js';
import { situationOf } from './situation.js';
import { taskTools } from './tasks/task-tools.js';
import { advisorTool } from './team/advisor.js';
import { childTools } from './team/child-tools.js';
import { delegationTools } from './team/delegation.js';
import { reportTool } from './team/grading.js';
import type { TeamTool } from './team/team-tool.js';
import { FOR_SCRIPT, submitTool } from './workflows/answers.js';
import { workflowTools } from './workflows/tools.js';

type Decision = Pick<CallEvent, 'evaluated_permission' | 'evaluation'>;

const BY_VERDICT = {
  allow: { type: 'allow' },
  ask: { type: 'ask', reason_code: 'indeterminate' },
  deny: { type: 'deny', reason_code: 'high_risk' },
} as const satisfies Record<PermissionVerdict, unknown>;

export interface ToolboxParts {
  judge: Judge;
  config: PriceConfig & Pick<Config, 'workflows'>;
  checkSchema: CheckSchema;
  /** The tools of a hand that is not a shell. Nothing for one that takes the sandbox tools. */
  toolsOf?(hand: HeldHand): Promise<OwnTools | undefined>;
}

/** The tools that a run's agent has, and whether it may call each. Hands may come and go between any two model requests. */
export class Toolbox {
  tools: AvailableTool[] = [];
  definitions: ToolDefinition[] = [];
  /** The end of the instructions. */
  situation = '';
  /** By the names that the model knows them by. */
  team = new Map<string, TeamTool>();

  /** The rest of the instructions. */
  private guidance = '';
  /** All that the tools and the guidance were made from. Empty if that cannot be known. */
  private sources: unknown[] = [];

  constructor(
    private readonly run: Run,
    private readonly parts: ToolboxParts,
    private readonly offers: { mcp: McpListing[]; search: boolean },
  ) {}

  get instructions(): string {
    return [this.guidance, this.situation].filter(Boolean).join('\n\n');
  }

  async refresh(): Promise<void> {
    const { agent, thread, claim } = this.run;
    this.situation = thread.situation ?? situationOf(this.run);
    const sources = [claim.head.definition, claim.head.state.servedBy, thread.origin, thread.passed];
    if (sources.every((source, index) => source === this.sources[index])) return;
    const held = this.run.hands.filter(({ name }) => thread.passed?.includes(name) ?? true);
    const hands: HandOffer[] = [];
    for (const hand of held)
      hands.push({ isForSdk: this.isForSdk(hand.name), ...(await this.parts.toolsOf?.(hand)), ...hand });
    // A worker may bring other tools at any time.
    this.sources = held.some(({ recipe }) => traitsOf(recipe).runsOn !== 'sandbox') ? [] : sources;
    this.tools = availableTools(agent, { hands, ...this.offers });
    // An agent's own tool keeps its name, and ours gives way.
    const nameOf = ({ definition: { name } }: TeamTool): string =>
      this.find(name) ? `cuttle_${name}` : name;
    const names = this.tools.map(({ definition }) => definition.name);
    const ofTasks = this.run.isAsync && names.length > 0 ? taskTools(names) : [];
    this.team = new Map(
      [...teamToolsOf(this.run, this.parts), ...ofTasks].map((tool) => [nameOf(tool), tool]),
    );
    this.definitions = [
      ...this.tools.map(({ definition }) => definition),
      ...[...this.team].map(([name, { definition }]) => ({ ...definition, name })),
    ];
    const sections = [instructionsFor(hands), skillInstructions(agent, hands)];
    const ofHands = this.tools.some(({ on }) => on) ? sections : [];
    this.guidance = [
      ...ofHands,
      mcpInstructions(this.offers.mcp, hands, this.tools),
      this.run.task && FOR_SCRIPT,
    ]
      .filter(Boolean)
      .join('\n\n');
  }

  find(name: string): AvailableTool | undefined {
    return this.tools.find(({ definition }) => definition.name === name);
  }

  /**
   * Decides a call by its tool's policy. Gives the event that announces it, after the record of what judging it cost, if it
   * was judged. The decision is logged with the call, and so is made once.
   */
  async announce(
    name: string,
    input: Record<string, unknown>,
    key: string,
    before: ProposedCall[] = [],
  ): Promise<NewEvent[]> {
    const tool = this.find(name);
    if (!tool || unreadableIn(input))
      return [{ type: 'agent.tool_use', name, input, evaluated_permission: 'deny', key }];
    const call = eventFor(tool, input);
    const announce = (decision: Decision): NewEvent => {
      const needsClient = decision.evaluated_permission === 'ask' || call.type === 'agent.custom_tool_use';
      // Nobody attends a trial, and what a person was to approve must not run unasked.
      const isUnanswerable = needsClient && this.run.claim.head.definition.trialOf !== undefined;
      return { ...call, ...decision, ...(isUnanswerable && { evaluated_permission: 'deny' }), key };
    };
    const { hand } = splitToolName(call.name);
    if (tool.hands && !tool.hands.includes(hand)) return [announce({ evaluated_permission: 'deny' })];
    // The SDK's worker would pass over a field that it does not know.
    if (tool.hands && this.isForSdk(hand) && unknownFields(call.name, call.input, 'hosted'))
      return [announce({ evaluated_permission: 'deny' })];
    if (tool.policy !== 'auto') {
      return [
        announce({
          evaluated_permission: tool.policy === 'always_ask' ? 'ask' : 'allow',
          evaluation: { type: tool.policy },
        }),
      ];
    }
    const { verdict, usage } = await this.parts.judge(this.run, tool.definition, input, before);
    const event = announce({
      evaluated_permission: verdict,
      evaluation: { type: 'auto', evaluated_permission: BY_VERDICT[verdict] },
    });
    return usage ? [chargeFor(this.run, this.parts.config, usage), event] : [event];
  }

  private isForSdk(hand: string): boolean {
    return hand === MAIN_HAND && this.run.claim.head.state.servedBy === 'client';
  }
}

/** Only the primary thread has a roster. */
function teamToolsOf({ agent, thread, claim, task }: Run, parts: ToolboxParts): TeamTool[] {
  if (task) return [submitTool(parts.checkSchema)];
  if (roleOf(thread).gives === 'verdict') return [reportTool()];
  if (roleOf(thread).isChild) return childTools();
  const { members, inline, advisor } = rosterOf(agent.multiagent);
  return [
    ...(inline || members.length > 0 ? delegationTools(inline) : []),
    ...(advisor ? [advisorTool(advisor)] : []),
    ...(thread.origin ? [] : workflowTools(claim.head.definition, parts.config.workflows)),
  ];
}
