import { LRUCache } from 'lru-cache';
import type { Asker } from '../net/link.js';
import { Feed, type Notice } from '../session/log/feed.js';
import type { Sql } from '../store/database.js';
import type { NodeLink, NodeMethods } from './methods.js';
import type { Peers } from './peers.js';

const RECHECK_MS = 10_000;

/**
 * The feed of a cluster. A notice goes straight to the nodes that follow its topic, and costs the database nothing.
 * Whatever a lost link or a dead node did not tell is found by a look at the logs' lengths.
 */
export class SharedFeed extends Feed {
  /** How many listeners each topic has here, and which other nodes follow it. */
  private readonly listeners = new Map<string, number>();
  private readonly audiences = new Map<Asker<NodeMethods>, Set<string>>();
  /** For a follower whose request crosses a commit. */
  private readonly lengths = new LRUCache<string, number>({ max: 10_000 });
  private readonly rechecking = setInterval(() => this.recheck(this.sql), RECHECK_MS);

  constructor(
    private readonly peers: Peers,
    private readonly sql: Sql,
  ) {
    super();
    peers.serve({
      'feed.follow': (topics, { asker }) => this.addFollower(asker, topics),
      'feed.leave': (topic, { asker }) => void this.audiences.get(asker)?.delete(topic),
      'feed.notice': ({ topic, notice }) => void super.publish(topic, notice),
    });
    peers.on('linked', (link) => this.follow(link, [...this.listeners.keys()]).then(() => this.recheck(sql)));
    peers.on('unlinked', () => this.recheck(sql));
  }

  override publish(topic: string, notice: Notice): void {
    super.publish(topic, notice);
    const last = notice.type === 'committed' ? notice.events.at(-1) : undefined;
    if (last) this.lengths.set(topic, last.position + 1);
    for (const [node, topics] of this.audiences)
      if (topics.has(topic)) node.tell('feed.notice', { topic, notice });
  }

  override subscribe(topic: string, listener: (notice: Notice) => void): () => void {
    const unsubscribe = super.subscribe(topic, listener);
    if (this.count(topic, 1) === 1) for (const link of this.peers.links) void this.follow(link, [topic]);
    let isOver = false;
    return () => {
      if (isOver) return;
      isOver = true;
      unsubscribe();
      if (this.count(topic, -1) === 0) for (const link of this.peers.links) link.tell('feed.leave', topic);
    };
  }

  close(): void {
    clearInterval(this.rechecking);
  }

  private count(topic: string, change: number): number {
    const count = (this.listeners.get(topic) ?? 0) + change;
    if (count > 0) this.listeners.set(topic, count);
    else this.listeners.delete(topic);
    return count;
  }

  private async follow(link: NodeLink, topics: string[]): Promise<void> {
    const lengths = await link.ask('feed.follow', topics).catch(() => []);
    for (const [topic, length] of lengths) super.publish(topic, { type: 'moved', length });
  }

  private addFollower(node: Asker<NodeMethods>, topics: string[]): [string, number][] {
    const followed = this.audiences.get(node) ?? new Set();
    if (!this.audiences.has(node)) void node.closed.then(() => this.audiences.delete(node));
    this.audiences.set(node, followed);
    for (const topic of topics) followed.add(topic);
    return topics.flatMap((topic): [string, number][] => {
      const length = this.lengths.get(topic);
      return length === undefined ? [] : [[topic, length]];
    });
  }
}
