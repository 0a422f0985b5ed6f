import { type PathLike, rmSync } from 'node:fs';
import { exitOnSignals } from './exit.js';

const marked = new Set<PathLike>();

/** Has a file or a folder removed when the command ends, by a signal or a crash too. Gives the way to remove it sooner. */
export function markTemporary(path: PathLike): () => void {
  exitOnSignals();
  marked.add(path);
  return () => remove(path);
}

/** A write that is under way may add to a folder once that has been listed. Node's own retries do not list it again. */
function remove(path: PathLike, retries = 3): void {
  marked.delete(path);
  try {
    rmSync(path, { recursive: true, force: true });
  } catch (error) {
    if (retries === 0) throw error;
    remove(path, retries - 1);
  }
}

process.on('exit', () => {
  for (const path of marked) remove(path);
});
