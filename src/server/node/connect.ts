// A node's connections to the database and the other nodes.

import { setTimeout as sleep } from 'node:timers/promises';
import { Cipher, newCipherKey } from '../../base/cipher.js';
import { DatabaseSockets } from '../../cluster/database-sockets.js';
import { Holdings } from '../../cluster/holdings.js';
import { sharedValue } from '../../cluster/identity.js';
import { Membership } from '../../cluster/membership.js';
import { Peers } from '../../cluster/peers.js';
import { SharedFeed } from '../../cluster/shared-feed.js';
import { Wakes } from '../../cluster/wakes.js';
import { otherWorkers } from '../../cluster/worker-host.js';
import type { ClusterSettings } from '../../config/settings.js';
import { Workers } from '../../hands/workers/workers.js';
import { SessionTokens } from '../../proxies/session-tokens.js';
import { openPostgres, queriesOn } from '../../store/postgres.js';
import { messageOf } from '../../wire/errors.js';
import { type Core, FLUSH_MS, openCore, type Startup } from '../core.js';

/** What a node of any role has. */
export interface ClusterNode {
  core: Core;
  peers: Peers;
  holdings: Holdings;
  wakes: Wakes;
  tokens: SessionTokens;
  workers: Workers;
}

export async function connectNode(
  startup: Startup,
  cluster: ClusterSettings,
  id: string,
): Promise<ClusterNode> {
  const { config, logger, onClose } = startup;
  const leaseMs = config.cluster.lease_seconds * 1000;
  // With the database out of reach, closing would wait for good.
  const briefly = (close: () => Promise<unknown>) => (): unknown =>
    Promise.race([close(), sleep(2 * FLUSH_MS)]);
  const sockets = new DatabaseSockets();
  const { stream } = sockets;
  const database = await openPostgres(cluster.databaseUrl, { stream, max: config.cluster.connections }).catch(
    (error: unknown) => {
      throw new Error(`CUTTLE_DATABASE_URL: Cannot open the database: ${messageOf(error)}`);
    },
  );
  onClose(briefly(() => database.close()));

  // Not pipelined, or a timeout would replace this connection alone. The lease must lapse, so that all are dropped.
  const own = queriesOn(cluster.databaseUrl, {
    stream,
    max: 1,
    query_timeout: leaseMs / 2,
    connectionTimeoutMillis: leaseMs / 2,
  });
  const membership = new Membership(own, { id, roles: cluster.roles }, leaseMs, logger);
  membership.on('cutOff', () => sockets.drop());
  onClose(briefly(() => membership.leave().then(() => own.destroy())));

  const peers = new Peers(membership, leaseMs, logger);
  const feed = new SharedFeed(peers, database.read);
  onClose(() => feed.close());
  const core = await openCore(startup, database, feed);
  const holdings = new Holdings(database);
  return {
    core,
    peers,
    holdings,
    wakes: new Wakes({ holdings, peers, logger }),
    tokens: new SessionTokens(new Cipher(await sharedValue(database, 'token_key', newCipherKey)), core.log),
    workers: new Workers(database, logger, otherWorkers(peers)),
  };
}
