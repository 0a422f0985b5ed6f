import { LRUCache } from 'lru-cache';

/** What holds a script, and knows how much of the log that has been shown. */
export interface Player {
  readonly id: string;
  readonly given: { characters: number };
  close(): void;
}

/** The players of sessions that wait for their clients, so that an answer does not cost a replay. Any may be dropped. */
export class PausedScripts {
  private readonly players = new LRUCache<string, Player>({
    max: 100,
    maxSize: 64 * 1024 * 1024,
    sizeCalculation: ({ given }) => given.characters + 1,
    ttl: 5 * 60_000,
    ttlAutopurge: true,
    dispose: (player, _, reason) => reason !== 'delete' && player.close(),
  });

  /** All that the player has been shown must be on disk. */
  keep(sessionId: string, player: Player): void {
    this.players.set(`${sessionId} ${player.id}`, player);
  }

  take<Kind extends Player>(
    sessionId: string,
    id: string,
    kind: new (...args: never[]) => Kind,
  ): Kind | undefined {
    const key = `${sessionId} ${id}`;
    const player = this.players.get(key);
    this.players.delete(key);
    return player instanceof kind ? player : undefined;
  }
}
