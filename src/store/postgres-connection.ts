// One connection to PostgreSQL. It makes as few round trips as it can, and has each statement parsed and planned once.

import type { CompiledQuery, DatabaseConnection, QueryResult } from 'kysely';
import { LRUCache } from 'lru-cache';
import pg from 'pg';
import { tableOf } from './blind-writes.js';

/** Each named statement takes memory in every connection. A long list of values makes a text that is seldom seen again. */
const [MAX_STATEMENTS, MAX_VALUES] = [500, 200];
/** What a statement fails with once a newer node has added a column to its table. */
const PLAN_OUTDATED = '0A000';
const WRITES = ['INSERT', 'UPDATE', 'DELETE'];

type Statement = Pick<CompiledQuery, 'sql' | 'parameters'>;

const bare = (sql: string): Statement => ({ sql, parameters: [] });

export class PostgresConnection implements DatabaseConnection {
  /** How many of its statements so far were not selects. */
  changes = 0;
  private readonly names = new Map<string, string>();
  private isSpoilt = false;
  private isInTransaction = false;
  /** What goes out ahead of the next statement whose answer is needed: these in order, and then the blind writes. */
  private ahead: Statement[] = [];
  /** By table, since the parts of one statement do not see each other's changes. */
  private readonly blind = new Map<string, Statement>();

  /** For transactions, the client must be in pipeline mode. */
  constructor(private readonly client: pg.PoolClient) {}

  begin(): void {
    this.isInTransaction = true;
    this.ahead.push(bare('begin'));
  }

  async commit(): Promise<void> {
    const { command } = await this.send(bare('commit'));
    // That is the answer if a statement failed, and its error was caught.
    if (command === 'ROLLBACK')
      throw new Error('The transaction was rolled back, because a statement in it failed.');
    this.isInTransaction = false;
  }

  async rollback(): Promise<void> {
    this.ahead = [];
    this.blind.clear();
    await this.send(bare('rollback'));
    this.isInTransaction = false;
  }

  async executeQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>> {
    if (query.query.kind !== 'SelectQueryNode') this.changes += 1;
    const table = this.isInTransaction && query.parameters.length <= MAX_VALUES ? tableOf(query) : undefined;
    if (table !== undefined) {
      if (this.blind.has(table)) this.closeBlind();
      this.blind.set(table, query);
      return { rows: [] };
    }
    const { command, rowCount, rows } = await this.send(query);
    return { rows, numAffectedRows: WRITES.includes(command) ? BigInt(rowCount ?? 0) : undefined };
  }

  streamQuery(): never {
    throw new Error('The store has no cursors.');
  }

  /** A connection that is full of statements starts afresh, so that rare ones keep no common one out. */
  release(): void {
    this.client.release(this.isSpoilt || this.isInTransaction || this.names.size >= MAX_STATEMENTS);
  }

  private closeBlind(): void {
    if (this.blind.size > 0) this.ahead.push(joined([...this.blind.values()]));
    this.blind.clear();
  }

  /** Fails with the first error. After one, the server refuses the rest of the transaction, and takes `commit` for `rollback`. */
  private async send(statement: Statement): Promise<pg.QueryResult> {
    this.closeBlind();
    const { stream } = this.client.connection;
    stream.cork();
    const earlier = this.ahead.splice(0).map((each) => this.query(each));
    const answer = this.query(statement);
    stream.uncork();
    try {
      await Promise.all([...earlier, answer]);
    } catch (error) {
      this.isSpoilt ||= error instanceof pg.DatabaseError && error.code === PLAN_OUTDATED;
      throw error;
    }
    return answer;
  }

  private query({ sql: text, parameters }: Statement): Promise<pg.QueryResult> {
    const isNamed = parameters.length > 0 && parameters.length <= MAX_VALUES;
    return this.client.query({
      name: isNamed ? this.nameOf(text) : undefined,
      text,
      values: [...parameters],
    });
  }

  private nameOf(text: string): string {
    const name = this.names.get(text) ?? `s${this.names.size}`;
    this.names.set(text, name);
    return name;
  }
}

const joinedTexts = new LRUCache<string, string, Statement[]>({
  max: MAX_STATEMENTS,
  memoMethod(_, __, { context: writes }) {
    let before = 0;
    const parts = writes.map(({ sql, parameters }, index) => {
      const renumbered = sql.replace(/\$(\d+)/g, (_, number: string) => `$${Number(number) + before}`);
      before += parameters.length;
      return `write_${index} as (${renumbered})`;
    });
    return `with ${parts.join(', ')} select`;
  },
});

function joined(writes: Statement[]): Statement {
  return {
    sql: joinedTexts.memo(writes.map(({ sql }) => sql).join(';'), { context: writes }),
    parameters: writes.flatMap(({ parameters }) => parameters),
  };
}
