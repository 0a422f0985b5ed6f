import { lazy, type ReactNode, Suspense, useState } from 'react';
import { Loading } from '../ui/states.js';
import type { TerminalProps } from './terminal.js';

const Terminal = lazy(async () => ({ default: (await import('./terminal.js')).Terminal }));

/** It is loaded when it is first shown. From then on it stays, so that a shell outlasts a look at another tab. */
export function TerminalTab({ isShown, ...props }: TerminalProps & { isShown: boolean }): ReactNode {
  const [wasShown, setWasShown] = useState(false);
  if (isShown && !wasShown) setWasShown(true);
  return (
    <div className="view" hidden={!isShown}>
      <Suspense fallback={<Loading />}>{wasShown && <Terminal {...props} />}</Suspense>
    </div>
  );
}
