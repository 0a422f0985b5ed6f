// Changes what a session's page shows, by changing its address.

import { useNavigate, useRouter } from '@tanstack/react-router';
import { useMemo, useRef } from 'react';
import type { SessionSearch } from './search.js';

interface Address {
  /** Leaves the browser's history as long as it was. */
  show(changes: SessionSearch): void;
  /** On a phone a panel or a thread covers the page, so Back must close it, and not leave the session. */
  open(panel: string, changes: SessionSearch): void;
  /** Takes back the step in the history that opened the panel, unless that would undo something else too. */
  close(panel: string, changes: SessionSearch): void;
  /** Changes only what the panel that is open shows. */
  turn(changes: SessionSearch): void;
}

export function useAddress(): Address {
  const navigate = useNavigate({ from: '/sessions/$id' });
  const { history } = useRouter();
  const opened = useRef<{ panel: string; step: number }>(undefined);
  return useMemo(() => {
    const step = (): number => history.location.state.__TSR_index;
    const go = (changes: SessionSearch, replace: boolean): void =>
      void navigate({ search: (now: SessionSearch) => ({ ...now, ...changes }), replace });
    return {
      show(changes) {
        opened.current = undefined;
        go(changes, true);
      },
      open(panel, changes) {
        opened.current = Object.keys(changes).length === 1 ? { panel, step: step() + 1 } : undefined;
        go(changes, false);
      },
      close(panel, changes) {
        const isLatest = opened.current?.panel === panel && opened.current.step === step();
        opened.current = undefined;
        if (isLatest) history.back();
        else go(changes, true);
      },
      turn: (changes) => go(changes, true),
    };
  }, [navigate, history]);
}
