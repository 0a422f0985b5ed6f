import { unreadableIn } from '../../model/model.js';
import type { PriceConfig } from '../../model/prices.js';
import type { CallEvent, NewEvent } from '../../session/events.js';
import { splitToolName } from '../../wire/hands.js';
import { eventFor } from '../agent-tools.js';
import type { Run } from '../run.js';
import type { Toolbox } from '../toolbox.js';
import { chargeFor } from './charges.js';
import type { Judge, PermissionVerdict, ProposedCall } from './judge.js';

type Decision = Pick<CallEvent, 'evaluated_permission' | 'evaluation'>;

const BY_VERDICT = {
  allow: { type: 'allow' },
  ask: { type: 'ask', reason_code: 'indeterminate' },
  deny: { type: 'deny', reason_code: 'high_risk' },
} as const satisfies Record<PermissionVerdict, unknown>;

/** Decides each call by its tool's policy. The decision is logged with the call, and so is made once. */
export class Permissions {
  constructor(
    private readonly run: Run,
    readonly toolbox: Toolbox,
    private readonly judge: Judge,
    private readonly prices: PriceConfig,
  ) {}

  /** The event that announces a call, after the record of what judging it cost, if it was judged. */
  async announce(
    name: string,
    input: Record<string, unknown>,
    key: string,
    before: ProposedCall[] = [],
  ): Promise<NewEvent[]> {
    const tool = this.toolbox.find(name);
    if (!tool || unreadableIn(input))
      return [{ type: 'agent.tool_use', name, input, evaluated_permission: 'deny', key }];
    const announce = (decision: Decision): NewEvent => ({ ...eventFor(tool, input), ...decision, key });
    const { hand } = splitToolName(eventFor(tool, input).name);
    if (tool.hands && !tool.hands.includes(hand)) return [announce({ evaluated_permission: 'deny' })];
    if (tool.policy !== 'auto') {
      return [
        announce({
          evaluated_permission: tool.policy === 'always_ask' ? 'ask' : 'allow',
          evaluation: { type: tool.policy },
        }),
      ];
    }
    const { verdict, usage } = await this.judge(this.run, tool.definition, input, before);
    const event = announce({
      evaluated_permission: verdict,
      evaluation: { type: 'auto', evaluated_permission: BY_VERDICT[verdict] },
    });
    return usage ? [chargeFor(this.run, this.prices, usage), event] : [event];
  }
}
