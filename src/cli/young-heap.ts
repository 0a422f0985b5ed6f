import { setFlagsFromString } from 'node:v8';

/** V8 grows its young heap when much of it survives, as loaded code does. An idle server would keep those 25 MB. */
export async function withSmallYoungHeap<Module>(load: () => Promise<Module>): Promise<Module> {
  setFlagsFromString('--semi-space-growth-factor=1');
  return load().finally(() => setFlagsFromString('--semi-space-growth-factor=2'));
}
