import { type PathLike, rmSync } from 'node:fs';
import { exitOnSignals } from './exit.js';

const marked = new Set<PathLike>();

/** Has a file or a folder removed when the command ends, by a signal or a crash too. Gives the way to remove it sooner. */
export function markTemporary(path: PathLike): () => void {
  exitOnSignals();
  marked.add(path);
  return () => remove(path);
}

/** A copy may still be writing into it, hence the retries. */
function remove(path: PathLike): void {
  marked.delete(path);
  rmSync(path, { recursive: true, force: true, maxRetries: 3 });
}

process.on('exit', () => marked.forEach(remove));
