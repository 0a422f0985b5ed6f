import { now } from '../wire/time.js';
import type { Database } from './database.js';

const FRESH_MS = 1000;

type Probe = () => Promise<unknown>;

/** A check that the database takes writes. */
export function writeProbe(database: Database): Probe {
  return oncePerSecond(() => {
    const seen_at = now();
    return database.write((sql) =>
      sql
        .insertInto('probes')
        .values({ id: 1, seen_at })
        .onConflict((conflict) => conflict.column('id').doUpdateSet({ seen_at }))
        .execute(),
    );
  });
}

/** Anyone may ask whether a server is ready, so those who ask within a second share one answer. */
function oncePerSecond(probe: Probe): Probe {
  let last: { at: number; outcome: Promise<unknown> } | undefined;
  return () => {
    if (!last || performance.now() - last.at > FRESH_MS) last = { at: performance.now(), outcome: probe() };
    return last.outcome;
  };
}
