// Everything that one node can ask of another.

import type {
  Execution,
  HandCall,
  HandResult,
  OutputRequest,
  SaveResult,
  StartingSandbox,
  StepUnderWay,
  Visit,
} from '../hands/hand.js';
import type { DiskUse } from '../hands/sandbox/provider.js';
import type {
  ModelError,
  ModelRequest,
  ModelResponse,
  ResponseProgress,
  SpentSoFar,
} from '../model/model.js';
import type { Answering, Link, LinkHandlers, Method } from '../net/link.js';
import type { StreamStep } from '../net/link-streams.js';
import type { McpListing, ProxyResult, ToolProxy } from '../proxies/tool-proxy.js';
import type { OutputPiece } from '../runner/output-tail.js';
import type { Observed } from '../runtime/diagnosis.js';
import type { HeldHand } from '../session/held-hand.js';
import type { Notice } from '../session/log/feed.js';
import type { ModelConfig } from '../wire/agents.js';
import type { CloudConfig } from '../wire/environments.js';
import type { SessionRef } from './holdings.js';

/** Rises with any change that a node of the last version could not follow. */
export const PROTOCOL = '3';

/** The token opens one session, for one epoch. */
type ForSession<Input> = Input & { token: string };
type ForHand<Input> = ForSession<Input & { handId: string }>;

export type ExecutionStep =
  { type: 'preparing'; step: StepUnderWay | undefined } | { type: 'starting'; sandbox: StartingSandbox };

type Execute = Method<
  ForHand<{ name: string; input: Record<string, unknown>; call: HandCall }>,
  HandResult,
  ExecutionStep
>;
type Cancel = Method<ForHand<{ call: HandCall }>, HandResult>;
type Output = Method<ForHand<{ request: OutputRequest }>, { piece?: OutputPiece }>;
type Checkpoint = Method<ForHand<{ generation: number; calls: string[] }>, SaveResult>;
type CarryVisit = Method<{ hand: HeldHand; visit: Visit }, undefined, StreamStep>;

export interface ModelFacts {
  window: number;
  canSearch: boolean;
}

export type ModelOutcome =
  { response: ModelResponse } | Pick<ModelError, 'failure' | 'summary' | 'message' | 'retryAfterMs'>;

export interface NodeMethods {
  /** Gives the length of each of those logs that it has just written to. */
  'feed.follow': Method<string[], [topic: string, length: number][]>;
  'feed.leave': Method<string>;
  'feed.notice': Method<{ topic: string; notice: Notice }>;

  /** For the node that holds it. */
  'session.wake': Method<SessionRef>;
  /** For one that waits. Tells whether the node took it. */
  'session.offer': Method<SessionRef, boolean>;
  'session.holding': Method<string, Observed>;

  'model.describe': Method<string, ModelFacts>;
  'model.respond': Method<
    ForSession<{ model: ModelConfig; request: ModelRequest }>,
    ModelOutcome & { window: number },
    ResponseProgress | { type: 'spent'; spent: SpentSoFar }
  >;
  'tools.list': Method<{ token: string }, McpListing[]>;
  'tools.call': Method<ForSession<{ call: Parameters<ToolProxy['call']>[1] }>, ProxyResult>;

  'hand.execute': Execute;
  'hand.cancel': Cancel;
  'hand.output': Output;
  'hand.checkpoint': Checkpoint;
  'hand.visit': CarryVisit;
  'hand.idle': Method<HeldHand>;
  /** Gives the name of one that waits for room there. */
  'hands.waiting': Method<HeldHand[], string | undefined>;
  'hands.rest': Method<HeldHand[]>;
  'hands.destroy': Method<string[]>;
  'sandbox.refusal': Method<CloudConfig, string | undefined>;
  'sandbox.disk': Method<null, DiskUse | undefined>;
  'sandbox.system': Method<CloudConfig, string | undefined>;

  /** Whether the `cuttle worker` that this hand needs is connected there. */
  'worker.serves': Method<HeldHand, boolean>;
  'worker.execute': Execute;
  'worker.cancel': Cancel;
  'worker.output': Output;
  'worker.checkpoint': Checkpoint;
  'worker.visit': CarryVisit;
  'workers.connected': Method<string, string[]>;
  'workers.dismiss': Method<{ environmentId: string; id: string }>;
  'workers.erase': Method<string[]>;
}

export type NodeLink = Link<NodeMethods, NodeMethods>;
export type Handlers = LinkHandlers<NodeMethods, NodeMethods>;

/** For a call that another node asked for: passes on to that node what the hand says before the result. */
export function relayedSteps({
  report,
  confirm,
}: Answering<NodeMethods, ExecutionStep>): Pick<Execution, 'preparing' | 'starting'> {
  return {
    preparing: (step) => report({ type: 'preparing', step }),
    starting: (sandbox) => confirm({ type: 'starting', sandbox }),
  };
}

/** The request had no effect there, and another node may take it. */
export class ElsewhereError extends Error {}
