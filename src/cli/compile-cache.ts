import module from 'node:module';
import { join } from 'node:path';
import envPaths from 'env-paths';

declare module 'module' {
  /** Node has it from version 22. */
  const enableCompileCache: ((folder: string) => unknown) | undefined;
}

/** Node's default folder is in /tmp, where another user could plant code for the server to run. */
export function useCompileCache(): void {
  module.enableCompileCache?.(join(envPaths('cuttle', { suffix: '' }).cache, 'compiled'));
}
