// The little of an event that a timeline needs. It is stored beside the event, and holds no content beyond names.

import type { ModelUsage } from '../../model/model.js';
import { firstCharacters } from '../../runner/shorten.js';
import type { Lane, MarkKind, RequestUsage } from '../../wire/timeline.js';
import {
  type CallEvent,
  callIdOf,
  type Fault,
  isCall,
  isResult,
  type LoggedEvent,
  type ProvisionedSandbox,
} from '../events.js';
import { type OpenCall, openCall } from '../state/open-calls.js';

const MAX_NAME = 128;
const MAX_DETAIL = 300;

export interface CallOutline extends Pick<OpenCall, 'id' | 'name' | 'permission'> {
  on: 'hand' | 'mcp' | 'web' | 'client';
  /** The name of the hand or the MCP server. */
  where: string;
}

export type Outline =
  | { is: 'opened'; name: string; role: Lane['role'] }
  | { is: 'running' | 'idle' | 'closed' | 'left' | 'forked' | 'archived' }
  /** With its model, if that is not the one of the last inputs. */
  | { is: 'request'; model?: string }
  /** With the time that it was due, which format 1 did not keep. */
  | { is: 'retry'; due?: number }
  | { is: 'saved'; hand: string; ms: number }
  | { is: 'inputs'; model: string }
  | { is: 'usage'; usage: Omit<RequestUsage, 'lane' | 'position' | 'at'> }
  | { is: 'answered'; failed: boolean }
  | { is: 'call'; call: CallOutline }
  | { is: 'confirmed'; id: string; allowed: boolean }
  | { is: 'started'; id: string; provisioned?: ProvisionedSandbox }
  | { is: 'result'; id: string; failed: boolean }
  | { is: 'served'; by: 'client' | 'server' }
  | { is: 'took_over'; epoch: number }
  | ({ is: 'fault' } & Omit<Fault, 'type'>)
  | { is: 'mark'; kind: MarkKind };

export interface Outlined {
  position: number;
  thread: string;
  /** In milliseconds since 1970. */
  at: number;
  outline: Outline;
}

export function outlineOf(event: LoggedEvent): Outline | undefined {
  if (isCall(event)) return { is: 'call', call: callOf(event) };
  if (isResult(event)) return { is: 'result', id: callIdOf(event), failed: event.is_error === true };
  switch (event.type) {
    case 'thread.opened':
      return { is: 'opened', name: short(event.origin.name), role: event.origin.role };
    case 'session.thread_status_running':
      return { is: 'running' };
    case 'session.thread_status_idle':
      return { is: 'idle' };
    case 'thread.status':
      return { is: event.status === 'idle' ? 'idle' : 'running' };
    case 'thread.closed':
      return { is: 'closed' };
    case 'model.inputs':
      return { is: 'inputs', model: short(event.model) };
    case 'span.model_request_start':
      return { is: 'request', ...(event.sent?.fallback && { model: short(event.sent.fallback) }) };
    case 'model.response':
      return { is: 'usage', usage: usageOf(event.response, event.cost) };
    case 'model.usage':
      return { is: 'usage', usage: { ...usageOf(event, event.cost), aside: true } };
    case 'span.model_request_end':
      return { is: 'answered', failed: event.is_error === true };
    case 'model.retry':
      return { is: 'retry', due: Date.parse(event.at) };
    case 'hand.checkpoint':
      return event.ms === undefined ? undefined : { is: 'saved', hand: event.hand, ms: event.ms };
    case 'user.tool_confirmation':
      return { is: 'confirmed', id: event.tool_use_id, allowed: event.result === 'allow' };
    case 'call.started':
      return { is: 'started', id: event.call_id, provisioned: event.provisioned };
    case 'call.sent':
      return { is: 'started', id: event.call_id };
    case 'hand.served':
      return { is: 'served', by: event.by };
    case 'harness.left':
      return { is: 'left' };
    case 'harness.took_over':
      return { is: 'took_over', epoch: event.epoch };
    case 'fault': {
      const { part, hand, call_id, message } = event;
      return { is: 'fault', part, hand, call_id, message: firstCharacters(message, MAX_DETAIL) };
    }
    case 'session.forked':
      return { is: 'forked' };
    case 'session.archived':
      return { is: 'archived' };
    case 'user.message':
    case 'user.define_outcome':
    case 'agent.thread_message_received':
    case 'workflow.report':
      return { is: 'mark', kind: 'message' };
    case 'user.interrupt':
      return { is: 'mark', kind: 'interrupt' };
    case 'context.compacted':
      return { is: 'mark', kind: 'compaction' };
    case 'context.trimmed':
      return { is: 'mark', kind: 'trim' };
    default:
      return undefined;
  }
}

function callOf(event: CallEvent): CallOutline {
  const { id, name, permission, runsOn, hand } = openCall(event, 'server');
  const where = event.type === 'agent.mcp_tool_use' ? event.mcp_server_name : (hand ?? runsOn);
  return {
    id,
    name: short(name),
    permission,
    on: runsOn === 'worker' ? 'hand' : runsOn,
    where: short(where),
  };
}

function usageOf(
  { model, usage }: { model: string; usage: ModelUsage },
  cost: number | undefined,
): Omit<RequestUsage, 'lane' | 'position' | 'at'> {
  return {
    model: short(model),
    cache_read: usage.cache_read_input_tokens,
    cache_write: usage.cache_creation_input_tokens,
    fresh: usage.input_tokens,
    output: usage.output_tokens,
    cost: cost ?? null,
  };
}

function short(name: string): string {
  return firstCharacters(name, MAX_NAME);
}
