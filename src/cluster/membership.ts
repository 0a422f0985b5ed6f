import { createPublicKey, diffieHellman, generateKeyPairSync, hkdfSync } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { sql as raw } from 'kysely';
import type { Logger } from 'pino';
import type { NodeRole } from '../config/settings.js';
import type { Sql } from '../store/database.js';
import { fromJson, type NodeRow } from '../store/schema.js';

/** Leases are timed by the database, so nodes need not agree on the time. */
const CLOCK = raw<number>`(extract(epoch from clock_timestamp()) * 1000)`;
const RENEWALS_PER_LEASE = 5;
const FORGOTTEN_AFTER_MS = 3_600_000;

export interface Member {
  id: string;
  address: string;
  /** None, if it has stopped and is keeping its place for a restart. */
  roles: NodeRole[];
  /** New at each start. */
  publicKey: string;
  draining: boolean;
  /** How many more sandboxes it can run. */
  room: number;
}

export function liveNodes(sql: Sql) {
  return sql.selectFrom('nodes').where('expires_at', '>', CLOCK);
}

/** This node's leased row, and what it last read of the others'. `cutOff` is each failure to renew a lapsed lease. */
export class Membership extends EventEmitter<{
  seen: [];
  gone: [Member];
  lapsed: [];
  cutOff: [];
  regained: [];
}> {
  readonly self: Member;
  /** Those whose leases ran at the last look, this node among them. */
  members: Member[] = [];
  room = (): number => 0;
  /** For how long after it leaves its hands stay its own. */
  keepPlaceMs = 0;
  private readonly keys = generateKeyPairSync('x25519');
  private heldUntil = 0;
  private hasLapsed = false;
  private renewal: Promise<void> | undefined;
  private timers: { renew?: NodeJS.Timeout; lapse?: NodeJS.Timeout } = {};

  /** `sql` is a connection of its own, so that a busy node does not lose its lease in a queue. */
  constructor(
    private readonly sql: Sql,
    node: Pick<Member, 'id' | 'roles'>,
    private readonly leaseMs: number,
    private readonly logger: Logger,
  ) {
    super();
    this.setMaxListeners(0);
    const publicKey = this.keys.publicKey.export({ type: 'spki', format: 'der' }).toString('base64');
    this.self = { ...node, publicKey, address: '', draining: false, room: 0 };
  }

  /** False a little before any other node may take this one for dead. */
  get holdsLease(): boolean {
    return performance.now() < this.heldUntil;
  }

  /** Whether it falls to this node to do what only one of its role should. Two may both think so for a moment. */
  isFirst(role: NodeRole): boolean {
    const isAhead = ({ id, roles, draining }: Member): boolean =>
      roles.includes(role) && !draining && id < this.self.id;
    return this.holdsLease && !this.members.some(isAhead);
  }

  async join(address: string): Promise<void> {
    this.self.address = address;
    await this.sql
      .deleteFrom('nodes')
      .where('expires_at', '<', raw<number>`${CLOCK} - ${FORGOTTEN_AFTER_MS}`)
      .execute();
    await this.renew();
    this.timers.renew = setInterval(() => this.refresh(), this.leaseMs / RENEWALS_PER_LEASE);
  }

  /** Renews the lease and looks at the others now. It never fails. */
  refresh(): Promise<void> {
    if (!this.timers.renew) return Promise.resolve();
    this.renewal ??= this.renew()
      .catch((error: unknown) => {
        this.logger.warn({ err: error }, 'could not renew the lease of this node');
        if (this.hasLapsed) this.emit('cutOff');
      })
      .finally(() => {
        this.renewal = undefined;
      });
    return this.renewal;
  }

  /** As the database has it now. */
  async find(id: string): Promise<Member | undefined> {
    const row = await liveNodes(this.sql).selectAll().where('id', '=', id).executeTakeFirst();
    return row && memberOf(row);
  }

  /** A key that only this node and that one can work out. Nothing in the database gives it away. */
  keyWith({ publicKey }: Member): Buffer {
    const theirs = createPublicKey({ key: Buffer.from(publicKey, 'base64'), type: 'spki', format: 'der' });
    const secret = diffieHellman({ privateKey: this.keys.privateKey, publicKey: theirs });
    return Buffer.from(hkdfSync('sha256', secret, '', 'cuttle link', 32));
  }

  async drain(): Promise<void> {
    this.self.draining = true;
    await this.renewal;
    await this.refresh();
  }

  async leave(): Promise<void> {
    if (!this.timers.renew) return;
    clearInterval(this.timers.renew);
    this.timers.renew = undefined;
    await this.renewal;
    clearTimeout(this.timers.lapse);
    await this.save({ ...this.self, roles: [] }, this.keepPlaceMs).catch(() => {});
  }

  private async renew(): Promise<void> {
    const started = performance.now();
    this.self.room = this.room();
    await this.save(this.self, this.leaseMs);
    // A process that was frozen gets here before its timer does.
    if (this.heldUntil > 0 && !this.holdsLease) this.lapse();
    this.heldUntil = started + this.leaseMs * (1 - 0.5 / RENEWALS_PER_LEASE);
    clearTimeout(this.timers.lapse);
    this.timers.lapse = setTimeout(() => this.lapse(), this.heldUntil - performance.now());
    if (this.hasLapsed && this.holdsLease) {
      this.hasLapsed = false;
      this.logger.info('this node has its lease again');
      this.emit('regained');
    }
    const before = this.members;
    this.members = (await liveNodes(this.sql).selectAll().execute()).map(memberOf);
    const serving = new Set(this.members.filter(({ roles }) => roles.length > 0).map(({ id }) => id));
    for (const member of before)
      if (member.roles.length > 0 && !serving.has(member.id)) this.emit('gone', member);
    this.emit('seen');
  }

  private lapse(): void {
    if (this.hasLapsed) return;
    this.hasLapsed = true;
    this.logger.error('this node has lost its lease, and lets go of its sessions and sandboxes');
    this.emit('lapsed');
  }

  private async save(
    { id, address, roles, publicKey, draining, room }: Member,
    forMs: number,
  ): Promise<void> {
    const expires_at = raw<number>`${CLOCK} + ${forMs}`;
    const row = {
      address,
      roles: JSON.stringify(roles),
      public_key: publicKey,
      draining: Number(draining),
      room,
      expires_at,
    };
    await this.sql
      .insertInto('nodes')
      .values({ id, ...row })
      .onConflict((conflict) => conflict.column('id').doUpdateSet(row))
      .execute();
  }
}

function memberOf({ id, address, roles, public_key, draining, room }: NodeRow): Member {
  return { id, address, roles: fromJson(roles), publicKey: public_key, draining: draining === 1, room };
}
