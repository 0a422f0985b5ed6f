import type { Terminal } from '@xterm/xterm';
import { type ReactNode, useCallback, useState } from 'react';
import type { VisitControl, VisitStart } from '../../src/wire/visit-requests.js';
import type { VisitNews } from '../../src/wire/visits.js';
import { openSocket } from '../api/client.js';
import { Button } from '../ui/button.js';
import { Screen } from './screen.js';

/** A browser cannot stop reading a socket. So the server is asked to pause while this much is yet to be drawn. */
const MAX_UNDRAWN_BYTES = 512 * 1024;
const PIECE_BYTES = 64 * 1024;
const LOST = 'The connection was lost or refused. A proxy in front of Cuttle must pass WebSockets on.';

interface ShellProps {
  sessionId: string;
  hand: string;
  onClose(): void;
}

export function Shell({ sessionId, hand, onClose }: ShellProps): ReactNode {
  const [news, setNews] = useState<VisitNews>();
  const attach = useCallback(
    (terminal: Terminal) =>
      connect(terminal, openSocket(`/v1/sessions/${sessionId}/visit?hand=${hand}`), setNews),
    [sessionId, hand],
  );
  return (
    <div className="shell-pane">
      <div className="row">
        <span className="muted" role="status">
          {statusOf(news)}
        </span>
        <Button onClick={onClose}>Close the terminal</Button>
      </div>
      <Screen onOpen={attach} />
    </div>
  );
}

function statusOf(news: VisitNews | undefined): string {
  if (!news) return 'Reaching the sandbox…';
  if (news.type === 'started') return 'Connected, and recorded. Shift+Tab leaves the terminal.';
  return news.type === 'error'
    ? news.message
    : `The shell ended with exit code ${news.exit_code}. ${news.warning ?? ''}`;
}

/** Gives the way to hang up. */
function connect(terminal: Terminal, socket: WebSocket, onNews: (news: VisitNews) => void): () => void {
  const send = (data: string | Uint8Array<ArrayBuffer>): unknown =>
    socket.readyState === socket.OPEN && socket.send(data);
  const tell = (message: VisitStart | VisitControl): unknown => send(JSON.stringify(message));
  const type = (keys: Uint8Array<ArrayBuffer>): void => {
    for (let at = 0; at < keys.length; at += PIECE_BYTES) send(keys.subarray(at, at + PIECE_BYTES));
  };
  let [undrawn, isPaused, isOver] = [0, false, false];
  const countUndrawn = (change: number): void => {
    undrawn += change;
    if (isPaused ? undrawn > 0 : undrawn < MAX_UNDRAWN_BYTES) return;
    isPaused = !isPaused;
    tell({ type: isPaused ? 'pause' : 'resume' });
  };

  socket.binaryType = 'arraybuffer';
  socket.onopen = () =>
    tell({ type: 'run', terminal: { columns: terminal.cols, rows: terminal.rows, name: 'xterm-256color' } });
  socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
    if (typeof data === 'string') {
      const news: VisitNews = JSON.parse(data);
      isOver = news.type !== 'started';
      return onNews(news);
    }
    countUndrawn(data.byteLength);
    terminal.write(new Uint8Array(data, 1), () => countUndrawn(-data.byteLength));
  };
  socket.onclose = () => isOver || onNews({ type: 'error', message: LOST });
  terminal.onData((keys) => type(new TextEncoder().encode(keys)));
  terminal.onBinary((keys) => type(Uint8Array.from(keys, (key) => key.charCodeAt(0))));
  terminal.onResize(({ cols, rows }) => tell({ type: 'resize', columns: cols, rows }));
  terminal.focus();
  return () => {
    isOver = true;
    socket.close();
  };
}
