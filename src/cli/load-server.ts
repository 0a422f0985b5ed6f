import { setFlagsFromString } from 'node:v8';
import { useCompileCache } from './compile-cache.js';

/** V8 grows its young heap when much of it survives, as loaded code does. An idle server would keep those 20 MB. */
export async function loadServer(): Promise<typeof import('./serve.js')> {
  setFlagsFromString('--semi-space-growth-factor=1');
  // Compiled code serves only under the flags that it was made with. Asked for now, it gets a folder of its own.
  useCompileCache();
  return import('./serve.js').finally(() => setFlagsFromString('--semi-space-growth-factor=2'));
}
