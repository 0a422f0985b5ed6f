import { isDeepStrictEqual } from 'node:util';
import { frozen } from '../../base/frozen.js';
import { unknownFields } from '../../hands/sandbox/tools.js';
import type { Hands } from '../../harness/harness.js';
import { unreadableIn } from '../../model/model.js';
import { type CallEvent, isCall } from '../../session/events.js';
import { closeCall } from '../../session/rules/turns.js';
import { awaitsClient, type OpenCall } from '../../session/state/open-calls.js';
import { noSuchHand, splitToolName } from '../../wire/hands.js';
import { failure, type ToolResult, toolResult } from '../../wire/tool-result.js';
import { isCallOf, toolInput } from '../agent-tools.js';
import { asLogged, KeyConflictError, type Run } from '../run.js';
import type { Toolbox } from '../toolbox.js';
import type { HeldHands } from './hand-calls.js';
import type { ProxyCalls } from './proxy-calls.js';

/** Who runs the calls that the server runs. */
export interface Runners {
  hands: HeldHands;
  proxy: ProxyCalls;
}

/** The hands, as a harness sees them: each call is logged, permitted, and run at most once. */
export function bindHands(
  run: Run,
  toolbox: Toolbox,
  settle: (call: CallEvent) => Promise<ToolResult>,
): Hands {
  return {
    get tools() {
      return toolbox.definitions.map(frozen);
    },
    get instructions() {
      return toolbox.instructions;
    },

    execute(name, given, options) {
      return run.effect(claimCall(run, name, given, options?.key), { name, given }, async (key) => {
        if (typeof name !== 'string') throw new TypeError("hands.execute: A tool's name must be a string.");
        const input = asLogged(toolInput(given));
        const team = toolbox.team.get(name);
        if (team && !run.logged(key)) await team.perform(run, input, key);
        const known = run.logged(key);
        if (team && known?.type === 'harness.result') return toolResult(known.content, known.is_error);
        if (!known) {
          const events = await toolbox.announce(name, input, key);
          await run.stage((thread) => events.map((event) => thread.append(event)));
        }
        const call = run.logged(key);
        if (!(call && isCall(call) && isCallOf(call, name, input))) throw new KeyConflictError(key);
        return settle(call);
      });
    },
  };
}

/** The call's key. The model's calls are in the log already, so a harness that gives none must not announce one again. */
function claimCall(
  { unclaimed }: Run,
  name: string,
  input: unknown,
  key: string | undefined,
): string | undefined {
  const index = unclaimed.findIndex((call) =>
    key === undefined ? call.name === name && isDeepStrictEqual(call.input, input) : call.id === key,
  );
  return index === -1 ? key : unclaimed.splice(index, 1)[0]?.id;
}

/** Takes a call from wherever the log has it to its result. */
export async function resultOf(
  run: Run,
  toolbox: Toolbox,
  runners: Runners,
  call: CallEvent,
): Promise<ToolResult> {
  for (;;) {
    const open = run.thread.calls.find(({ id }) => id === call.id);
    if (!open) return run.resultOf(call.id);
    if (awaitsClient(open) || isHeldBack(open, run.thread.calls)) await run.awaitClient();
    else await runCall(run, toolbox, runners, call, open);
  }
}

/** Runs a call that does not wait for the client, or refuses it. Resolves once its result is in the log. */
export async function runCall(
  run: Run,
  toolbox: Toolbox,
  { hands, proxy }: Runners,
  call: CallEvent,
  open: OpenCall,
): Promise<void> {
  const runner = open.permission === 'allow' && (open.runsOn === 'hand' ? hands.named(open.hand) : proxy);
  if (runner) await runner.execute(call, open);
  else await run.stage((thread) => closeCall(thread, open, whyNotRun(run, toolbox, call, open)));
}

/** A call may depend on an earlier one, so on a hand none overtakes one that waits to be confirmed. */
function isHeldBack(call: OpenCall, calls: OpenCall[]): boolean {
  const earlier = calls.slice(0, calls.indexOf(call));
  return (
    call.runsOn === 'hand' &&
    call.permission === 'allow' &&
    earlier.some(({ hand, permission }) => hand === call.hand && permission === 'ask')
  );
}

/** Any other call that has an evaluation and did not run was denied by the judge. */
function neededClient({ evaluation }: CallEvent): boolean {
  return evaluation?.type !== 'auto' || evaluation.evaluated_permission.type === 'ask';
}

/** It was denied, or the session has let go of its hand since it was allowed. */
function whyNotRun(run: Run, toolbox: Toolbox, call: CallEvent, open: OpenCall): ToolResult {
  if (open.permission === 'allow') {
    const held = run.hands.map(({ name }) => name);
    return failure(noSuchHand(open.hand ?? '', held));
  }
  const unreadable = unreadableIn(call.input);
  if (unreadable) return failure(unreadable);
  if (call.evaluation === undefined) {
    const { hand, tool } = splitToolName(call.name);
    const others = toolbox.find(tool)?.hands;
    const unknown = others?.includes(hand) && unknownFields(tool, call.input, 'hosted');
    if (unknown) return failure(unknown);
    return others ? failure(noSuchHand(hand, others)) : failure(`This agent has no tool named ${call.name}.`);
  }
  if (run.claim.head.definition.trialOf !== undefined && neededClient(call))
    return failure(
      `${call.name} did not run. It needs an approval or an answer, and nobody attends a run of an eval. Go on without it.`,
    );
  const reason = run
    .events()
    .filter((event) => event.type === 'user.tool_confirmation')
    .findLast((event) => event.tool_use_id === call.id)?.deny_message;
  return failure(
    `Permission to use ${call.name} has been denied.${reason ? ` The user said: ${reason}` : ''}`,
  );
}
