import { setTimeout as sleep } from 'node:timers/promises';
import Anthropic from '@anthropic-ai/sdk';
import { Failure } from '../exit.js';

/** How long a server may be away before it is given up. */
const PATIENCE_MS = 120_000;
const LONGEST_PAUSE_MS = 2000;

/** A time in which a server that was being followed does not answer. */
export class Outage {
  private readonly since = Date.now();

  /** Whether to try again after this error. */
  mayEnd(error: unknown): boolean {
    return mayPass(error) && Date.now() - this.since <= PATIENCE_MS;
  }

  pause(): Promise<void> {
    return sleep(Math.min(LONGEST_PAUSE_MS, 100 + (Date.now() - this.since) / 4));
  }
}

function mayPass(error: unknown): boolean {
  if (!(error instanceof Anthropic.APIError)) return true;
  if (error.cause instanceof Failure) return false;
  return error.status === undefined || error.status === 429 || error.status >= 500;
}
