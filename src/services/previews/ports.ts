import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { anyOf } from '../../base/deadline.js';
import type { Audit, AuditSource } from '../../catalog/audit.js';
import { decodeFrames, MAX_LISTED_PORTS } from '../../runner/visit-protocol.js';
import type { Feed, Notice } from '../../session/log/feed.js';
import type { SessionLog } from '../../session/log/log.js';
import { type HandPort, type ListeningPort, portNumber } from '../../wire/ports.js';
import type { HandAddress, Visits } from '../visits/visits.js';

/** A sandbox that says nothing of its ports in this time is listed with none. */
const ANSWER_MS = 5000;
/** Neither a sandbox nor a busy log makes a watch act more often than this. */
const PAUSE_MS = 100;
/** For a sandbox of which the log says nothing: one that another session started, or whose worker has come back. */
const RETRY_MS = 5000;

const report = z.array(portNumber).max(MAX_LISTED_PORTS);

type SessionAddress = Omit<HandAddress, 'hand'>;

interface Parts {
  log: SessionLog;
  feed: Feed;
  visits: Visits;
  audit: Audit;
  /** A connection that carries nothing for this long is closed, so that it does not keep its sandbox for good. */
  silenceMs: number;
}

/** The ports of a session's sandboxes. Nothing here starts a sandbox, and only a connection keeps one. */
export class SessionPorts {
  constructor(private readonly parts: Parts) {}

  /** Whoever asks must have been found fit to. */
  connect(session: SessionAddress, { hand, port }: HandPort): Promise<Duplex> {
    const { visits, silenceMs } = this.parts;
    return visits.open(
      { ...session, hand },
      { request: { type: 'port', port, silenceMs }, presence: 'stays' },
      new AbortController().signal,
    );
  }

  /** As `connect`, for a client that asks with its key. No byte passes before that is on record. */
  async forward(session: SessionAddress, at: HandPort, source: AuditSource): Promise<Duplex> {
    const connection = await this.connect(session, at);
    try {
      await this.parts.audit.visited(source, session.sessionId, { action: 'port_forwarded', ...at });
      return connection;
    } catch (error) {
      connection.destroy();
      throw error;
    }
  }

  async list(session: SessionAddress): Promise<ListeningPort[]> {
    const first = async (hand: string): Promise<ListeningPort[]> => {
      for await (const ports of this.reportsOf({ ...session, hand }, AbortSignal.timeout(ANSWER_MS)))
        return ports;
      return [];
    };
    return (await Promise.all((await this.handsOf(session)).map(first))).flat();
  }

  /** Gives `tell` the whole list each time that it changes, from an empty one. It ends with `signal`, or the session. */
  async watch(
    session: SessionAddress,
    signal: AbortSignal,
    tell: (ports: ListeningPort[]) => void,
  ): Promise<void> {
    const followed = new Map<string, ListeningPort[]>();
    const follow = async (hand: string): Promise<void> => {
      const update = (ports: ListeningPort[]): void => {
        const isChange = JSON.stringify(ports) !== JSON.stringify(followed.get(hand) ?? []);
        followed.set(hand, ports);
        if (isChange) tell([...followed.values()].flat());
      };
      update([]);
      for await (const ports of this.reportsOf({ ...session, hand }, signal)) update(ports);
      update([]);
      followed.delete(hand);
    };

    let news = new AbortController();
    const unsubscribe = this.parts.feed.subscribe(
      session.sessionId,
      (notice) => mayBringSandbox(notice) && news.abort(),
    );
    try {
      while (!signal.aborted) {
        news = new AbortController();
        const hands = await this.handsOf(session);
        if (hands.length === 0) return;
        for (const hand of hands) if (!followed.has(hand)) void follow(hand);
        await sleep(PAUSE_MS);
        await anyOf([signal, news.signal], (stop) => sleep(RETRY_MS, undefined, { signal: stop })).catch(
          () => {},
        );
      }
    } finally {
      unsubscribe();
    }
  }

  /** An archived session has none. */
  async handsOf({ workspaceId, sessionId }: SessionAddress): Promise<string[]> {
    const { definition, state } = await this.parts.log.getHead(sessionId, { workspaceId });
    return state.archivedAt === null ? definition.hands.map(({ name }) => name) : [];
  }

  /** Ends when the hand has no sandbox that can be reached, or that sandbox talks nonsense. */
  private async *reportsOf(address: HandAddress, signal: AbortSignal): AsyncGenerator<ListeningPort[]> {
    try {
      const stream = await this.parts.visits.open(
        address,
        { request: { type: 'ports' }, presence: 'peeks' },
        signal,
      );
      for await (const { bytes } of decodeFrames(stream)) {
        yield report
          .parse(JSON.parse(bytes.toString()))
          .map((port) => ({ type: 'port', hand: address.hand, port }));
        await sleep(PAUSE_MS);
      }
    } catch {
      // Then it has no ports to offer.
    }
  }
}

function mayBringSandbox(notice: Notice): boolean {
  return notice.type === 'committed' && notice.events.some(({ type }) => type === 'call.started');
}
