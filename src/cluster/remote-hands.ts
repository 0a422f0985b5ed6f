import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { withDeadline } from '../base/deadline.js';
import type { Hand, HandResult, Visit } from '../hands/hand.js';
import { openStream } from '../net/link-streams.js';
import { type SessionTokens, TokenError } from '../proxies/session-tokens.js';
import { type HeldHand, traitsOf } from '../session/held-hand.js';
import type { Bearer } from '../session/session.js';
import type { Sql } from '../store/database.js';
import { messageOf } from '../wire/errors.js';
import { failure } from '../wire/tool-result.js';
import type { Member } from './membership.js';
import { ElsewhereError, type ExecutionStep } from './methods.js';
import type { Peers } from './peers.js';

/** How long a cancel or a checkpoint looks for a node. A call looks for as long as its turn lasts. */
const PATIENCE_SECONDS = 600;
/** How many times a visit looks for a node, which comes to about ten seconds. */
const VISIT_ATTEMPTS = 40;
const [FIRST_RETRY_MS, MAX_RETRY_MS] = [10, 250];
const NEVER = new AbortController().signal;

/** Hands as a harness on any node reaches them. A hand's requests are all safe to repeat, so they follow it until one is answered. */
export class RemoteHands {
  private readonly lastSeenAt = new LRUCache<string, Member>({ max: 10_000 });

  constructor(private readonly parts: { peers: Peers; sql: Sql; tokens: SessionTokens }) {}

  of(hand: HeldHand, holder: Bearer): Hand {
    const { peers, tokens } = this.parts;
    const kind = traitsOf(hand.recipe).runsOn === 'sandbox' ? 'hand' : 'worker';
    const about = (): { token: string; handId: string } => ({ token: tokens.issue(holder), handId: hand.id });
    const patiently = <Result>(
      ask: (node: Member, signal: AbortSignal) => Promise<Result>,
    ): Promise<Result> =>
      withDeadline(PATIENCE_SECONDS, NEVER, (signal) =>
        this.follow(hand, signal, (node) => ask(node, signal), true),
      );
    return {
      execute: async (name, input, { signal, starting, preparing, ...call }) => {
        let started: Promise<number | undefined> = Promise.resolve(call.generation);
        const onStep = (told: ExecutionStep): unknown => {
          if (told.type === 'preparing') return preparing?.(told.step);
          started = starting(told.sandbox).then(() => told.sandbox.generation);
          return started;
        };
        const attempt = async (node: Member): Promise<HandResult | undefined> => {
          const generation = await started.catch(() => null);
          if (generation === null) return undefined;
          return peers
            .ask(
              node,
              `${kind}.execute`,
              { ...about(), name, input, call: { ...call, generation } },
              { signal, onStep },
            )
            .catch((error: unknown) => {
              preparing?.(undefined);
              throw error;
            });
        };
        const result = await this.follow(hand, signal, attempt).catch((error: unknown) => {
          signal.throwIfAborted();
          return unreached(error);
        });
        // A start that could not be committed is the store's failure, and no result.
        await started;
        return result ?? unreached('It did not start.');
      },
      cancel: (call) =>
        patiently((node, signal) =>
          peers.ask(node, `${kind}.cancel`, { ...about(), call }, { signal }),
        ).catch(unreached),
      output: (request, signal) =>
        this.follow(hand, signal, async (node) => {
          const { piece } = await peers.ask(node, `${kind}.output`, { ...about(), request }, { signal });
          return piece;
        }),
      checkpoint: (generation, calls) =>
        patiently((node, signal) =>
          peers.ask(node, `${kind}.checkpoint`, { ...about(), generation, calls }, { signal }),
        ).catch((error: unknown) => ({ failed: `its node could not be reached: ${messageOf(error)}` })),
      idle: () => {
        const node = this.lastSeenAt.get(hand.id);
        if (node) peers.ask(node, 'hand.idle', hand).catch(() => {});
      },
    };
  }

  /** A visit may run a command, so it goes again only if the node that was asked says that it has done nothing. */
  async visit(hand: HeldHand, visit: Visit, signal: AbortSignal): Promise<Duplex | undefined> {
    const method = traitsOf(hand.recipe).runsOn === 'sandbox' ? 'hand.visit' : 'worker.visit';
    for (let attempt = 0; attempt < VISIT_ATTEMPTS; attempt++) {
      const node = await this.locate(hand, true);
      try {
        if (node)
          return await openStream(
            (options) => this.parts.peers.ask(node, method, { hand, visit }, options),
            signal,
          );
      } catch (error) {
        if (!(error instanceof ElsewhereError)) throw error;
      }
      if (visit.presence !== 'wakes') return undefined;
      await sleep(MAX_RETRY_MS, undefined, { signal });
    }
    throw new Error('No node that can run this hand could be reached. Try again.');
  }

  /** With `anyWill`, a self-hosted hand whose worker is away goes to any api node, which knows what to say. */
  private async follow<Result>(
    hand: HeldHand,
    signal: AbortSignal,
    ask: (node: Member) => Promise<Result>,
    anyWill = false,
  ): Promise<Result> {
    for (let wait = FIRST_RETRY_MS; ; wait = Math.min(wait * 2, MAX_RETRY_MS)) {
      try {
        const node = this.lastSeenAt.get(hand.id) ?? (await this.locate(hand, anyWill));
        if (node) {
          // A worker can move at any time, and its last node would answer a cancel for it.
          if (traitsOf(hand.recipe).runsOn === 'sandbox') this.lastSeenAt.set(hand.id, node);
          return await ask(node);
        }
        await this.parts.peers.changed(signal);
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof TokenError) throw error;
        this.lastSeenAt.delete(hand.id);
        await sleep(wait, undefined, { signal });
      }
    }
  }

  private async locate(hand: HeldHand, anyWill: boolean): Promise<Member | undefined> {
    const { peers, sql } = this.parts;
    if (traitsOf(hand.recipe).runsOn !== 'sandbox') {
      const answers = await peers.askAll(['api'], 'worker.serves', hand);
      return (answers.find(([, serves]) => serves) ?? (anyWill ? answers[0] : undefined))?.[0];
    }
    const row = await sql.selectFrom('hands').select('node').where('id', '=', hand.id).executeTakeFirst();
    const owner = peers.membership.members.find(({ id }) => id === row?.node);
    return owner ?? roomiest(peers.reachable('hands'), peers.membership.self);
  }
}

/** This node, while it has room. Otherwise by lot, weighted by room, so that harnesses do not all choose the same. */
function roomiest(nodes: Member[], self: Member): Member | undefined {
  const open = nodes.filter(({ draining }) => !draining);
  if (open.includes(self) && self.room > 0) return self;
  const drawn = open.map((node) => ({ node, lot: Math.random() ** (1 / Math.max(node.room, 0.001)) }));
  return drawn.sort((a, b) => b.lot - a.lot)[0]?.node;
}

function unreached(error: unknown): HandResult {
  const fault = `The node that runs this hand could not be reached: ${messageOf(error)}`;
  return { ...failure(`${fault} The outcome of this call is unknown.`), fault };
}
