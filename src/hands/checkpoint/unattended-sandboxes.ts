import type { Config } from '../../config/config.js';
import type { Blobs } from '../../store/blobs.js';
import type { Database } from '../../store/database.js';
import { messageOf } from '../../wire/errors.js';
import type { SandboxProvider } from '../sandbox/provider.js';
import { RunnerClient } from '../sandbox/runner-client.js';
import { Checkpoints } from './checkpoints.js';

interface Parts {
  database: Database;
  blobs: Blobs;
  config: Config;
  /** Called only if there is a sandbox. */
  openProvider(): Promise<SandboxProvider>;
}

/** Checkpoints the sandboxes that a stopped server left, and leaves them running. Gives the hands' ids, by outcome. */
export async function saveUnattendedSandboxes(parts: Parts): Promise<{ saved: string[]; stopped: string[] }> {
  const { database, blobs, config } = parts;
  // With no cap on history, nothing is expired and no collection starts.
  const uncapped = { ...config.checkpoints, history_mb: Number.POSITIVE_INFINITY };
  const checkpoints = new Checkpoints(database, blobs, { ...config, checkpoints: uncapped });
  const hands = await database.read
    .selectFrom('hands')
    .select(['id', 'workspace_id as workspaceId', 'generation', 'sandbox_id'])
    .where('sandbox_id', 'is not', null)
    .execute();
  const saved: string[] = [];
  const stopped: string[] = [];
  let provider: SandboxProvider | undefined;
  for (const hand of hands) {
    provider ??= await parts.openProvider();
    const channel = await provider.sandbox(hand.sandbox_id ?? '').connect();
    (channel ? saved : stopped).push(hand.id);
    if (!channel) continue;
    const runner = new RunnerClient(channel, config.sandboxes.unresponsive_seconds * 1000);
    try {
      await checkpoints.save(hand, runner, []);
    } catch (error) {
      throw new Error(`The sandbox of ${hand.id} could not be saved: ${messageOf(error)}`);
    } finally {
      runner.close('it has been saved');
    }
  }
  return { saved, stopped };
}
