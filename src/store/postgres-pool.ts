import pg from 'pg';
import { splitTls, type Tls } from './postgres-tls.js';

/** How long a frozen node can keep a row locked before the server drops its connection. */
const TRANSACTION_TIMEOUT_MS = 5000;
/** What the server answers when `pg_hba.conf` has no line for a connection, and what PgBouncer does. */
const REFUSALS = ['28000', '08P01'];
const NO_TLS = 'The server does not support SSL connections';

type Taken = (error: Error | undefined, client: pg.PoolClient | undefined, done: () => void) => void;

/**
 * Connections to the database at a URL, each with a limit on an idle transaction. That is set by a query:
 * a pooler refuses it at the start of a connection, and a URL's own `options` would replace it there.
 */
export class PostgresPool extends pg.Pool {
  private readonly ways: [Tls, Tls?];

  constructor(url: string, options: pg.PoolConfig) {
    const { connectionString, ways } = splitTls(url);
    super({
      connectionTimeoutMillis: 10_000,
      keepAlive: true,
      keepAliveInitialDelayMillis: 5000,
      ...options,
      connectionString,
      ssl: ways[0],
      onConnect: (client) =>
        client
          // A lost connection fails the query that next uses it. As an event it would end the process.
          .on('error', () => {})
          .query(`set idle_in_transaction_session_timeout = ${TRANSACTION_TIMEOUT_MS}`),
    });
    this.ways = ways;
    this.on('error', () => {});
  }

  override connect(): Promise<pg.PoolClient>;
  override connect(taken: Taken): void;
  override connect(taken?: Taken): Promise<pg.PoolClient> | undefined {
    const connecting = this.connectEitherWay();
    if (!taken) return connecting;
    connecting.then(
      (client) => taken(undefined, client, client.release),
      (error: Error) => taken(error, undefined, () => {}),
    );
    return undefined;
  }

  /** With `sslmode` at `allow` or `prefer`, if one way is refused, by either side, the other is tried and then kept. */
  private async connectEitherWay(): Promise<pg.PoolClient> {
    const [preferred, second] = this.ways;
    const other = this.options.ssl === preferred ? second : preferred;
    try {
      return await super.connect();
    } catch (refusal) {
      if (other === undefined || !isRefusal(refusal)) throw refusal;
      this.options.ssl = other;
      return super.connect().catch((error: Error) => {
        this.options.ssl = preferred;
        throw error.message === NO_TLS ? refusal : error;
      });
    }
  }
}

function isRefusal(error: unknown): boolean {
  if (error instanceof pg.DatabaseError) return REFUSALS.includes(error.code ?? '');
  return error instanceof Error && (error.message === NO_TLS || /certificate/.test(error.message));
}
