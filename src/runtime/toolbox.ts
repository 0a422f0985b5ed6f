import type { HandOffer } from '../hands/hand.js';
import { instructionsFor } from '../hands/instructions.js';
import { skillInstructions } from '../hands/skills/announcement.js';
import type { ToolDefinition } from '../model/model.js';
import type { McpListing } from '../proxies/tool-proxy.js';
import type { HeldHand } from '../session/held-hand.js';
import { type AvailableTool, availableTools } from './agent-tools.js';
import type { Run } from './run.js';
import type { TeamTool } from './team/team-tool.js';
import { teamToolsOf } from './team/tools.js';

export interface ToolboxParts {
  /** The tools of a hand that is not a shell. Nothing for one that takes the sandbox tools. */
  toolsOf?(hand: HeldHand): Promise<ToolDefinition[] | undefined>;
}

/** The tools that a run's agent has. Hands may come and go between any two model requests. */
export class Toolbox {
  tools: AvailableTool[] = [];
  definitions: ToolDefinition[] = [];
  instructions = '';
  /** By the names that the model knows them by. */
  team = new Map<string, TeamTool>();

  constructor(
    private readonly run: Run,
    private readonly parts: ToolboxParts,
    private readonly offers: { mcp: McpListing[]; search: boolean },
  ) {}

  async refresh(): Promise<void> {
    const { agent, thread } = this.run;
    const held = this.run.hands.filter(({ name }) => thread.passed?.includes(name) ?? true);
    const hands: HandOffer[] = [];
    for (const hand of held) hands.push({ tools: await this.parts.toolsOf?.(hand), ...hand });
    this.tools = availableTools(agent, { hands, ...this.offers });
    // An agent's own tool keeps its name, and ours gives way.
    const nameOf = ({ definition: { name } }: TeamTool): string =>
      this.find(name) ? `cuttle_${name}` : name;
    this.team = new Map(teamToolsOf(this.run).map((tool) => [nameOf(tool), tool]));
    this.definitions = [
      ...this.tools.map(({ definition }) => definition),
      ...[...this.team].map(([name, { definition }]) => ({ ...definition, name })),
    ];
    const sections = [instructionsFor(hands), skillInstructions(agent, hands)];
    this.instructions = this.tools.some(({ on }) => on) ? sections.filter(Boolean).join('\n\n') : '';
  }

  find(name: string): AvailableTool | undefined {
    return this.tools.find(({ definition }) => definition.name === name);
  }
}
