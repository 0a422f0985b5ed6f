import '@xterm/xterm/css/xterm.css';
import { FitAddon } from '@xterm/addon-fit';
import { Terminal } from '@xterm/xterm';
import { type ReactNode, useCallback } from 'react';
import { openWithinPolicy } from './open-within-policy.js';

/** `onOpen` may give a function, which is called before the terminal is taken away. */
export function Screen({ onOpen }: { onOpen(terminal: Terminal): (() => void) | undefined }): ReactNode {
  const mount = useCallback(
    (box: HTMLDivElement) => {
      const { fontFamily, color, backgroundColor } = getComputedStyle(box);
      const theme = { foreground: color, background: backgroundColor };
      const terminal = new Terminal({
        fontFamily,
        fontSize: 13,
        scrollback: 10_000,
        theme,
        minimumContrastRatio: 4.5,
      });
      const fit = new FitAddon();
      terminal.loadAddon(fit);
      terminal.attachCustomKeyEventHandler(({ key, shiftKey }) => !(key === 'Tab' && shiftKey));
      const removeStyles = openWithinPolicy(terminal, box);
      fit.fit();
      // A hidden tab has no size.
      const sizes = new ResizeObserver(() => box.clientWidth > 0 && fit.fit());
      sizes.observe(box);
      const close = onOpen(terminal);
      return () => {
        close?.();
        sizes.disconnect();
        terminal.dispose();
        removeStyles();
      };
    },
    [onOpen],
  );
  return <div className="screen" ref={mount} />;
}
