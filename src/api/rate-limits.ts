import type { FastifyReply } from 'fastify';
import { LRUCache } from 'lru-cache';
import type { Principal } from '../catalog/keys.js';
import { ApiError } from '../wire/errors.js';

/** One limit on failed sign-ins for each address, however it tries to sign in. */
export class FailedSignIns {
  private readonly failures = new RateLimits();
  /** Behind a proxy everyone has one address. So a guesser does not lock out the keys that are known to work from it. */
  private readonly familiar = new LRUCache<string, true>({ max: 10_000 });

  constructor(private readonly perMinute: number) {}

  /** Gives back the holder of a key. Over the limit, a right key that is new here gets the answer of a wrong one. */
  admit<Holder extends Principal>(reply: FastifyReply, holder: Holder | undefined, refusal: string): Holder {
    const { ip } = reply.request;
    const pairing = `${ip} ${holder?.id}`;
    if (!this.familiar.get(pairing))
      refuseFor(this.failures.wait(ip, this.perMinute), reply, 'wrong keys from this address');
    if (!holder) {
      this.failures.spend(ip, this.perMinute);
      throw new ApiError(401, refusal);
    }
    this.familiar.set(pairing, true);
    return holder;
  }

  /** For a request that shows no key. It has failed if it ends in a 401. */
  watch(reply: FastifyReply): void {
    const { ip } = reply.request;
    refuseFor(this.failures.wait(ip, this.perMinute), reply, 'failed sign-ins from this address');
    reply.raw.once('finish', () => reply.statusCode === 401 && this.failures.spend(ip, this.perMinute));
  }
}

export function refuseFor(seconds: number, reply: FastifyReply, what: string): void {
  if (seconds === 0) return;
  reply.header('retry-after', seconds);
  throw new ApiError(429, `Too many ${what}. Try again in ${seconds} s.`);
}

const MINUTE_MS = 60_000;

/** Token buckets by name. Each holds a minute's allowance, and fills evenly. They are one server's own. */
export class RateLimits {
  private readonly buckets = new LRUCache<string, { tokens: number; at: number }>({ max: 10_000 });

  /** The seconds until `name` may next act: 0 if it may now. */
  wait(name: string, perMinute: number): number {
    return Math.max(Math.ceil(((1 - this.tokens(name, perMinute)) * 60) / perMinute), 0);
  }

  spend(name: string, perMinute: number): void {
    this.buckets.set(name, { tokens: this.tokens(name, perMinute) - 1, at: performance.now() });
  }

  private tokens(name: string, perMinute: number): number {
    const bucket = this.buckets.get(name);
    return bucket
      ? Math.min(bucket.tokens + ((performance.now() - bucket.at) * perMinute) / MINUTE_MS, perMinute)
      : perMinute;
  }
}
