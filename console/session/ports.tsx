import { useMutation } from '@tanstack/react-query';
import { ExternalLink } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import type { ListeningPort, PreviewLink } from '../../src/wire/ports.js';
import { api, openSocket } from '../api/client.js';
import { useAccess } from '../api/queries.js';
import { Button } from '../ui/button.js';
import { Problem } from '../ui/states.js';

const RECONNECT_MS = 3000;

/** A button for each port that the session's sandboxes listen on, which opens its preview. */
export function Ports({ sessionId }: { sessionId: string }): ReactNode {
  const ports = usePorts(sessionId);
  const { canChange } = useAccess();
  const open = useMutation({
    async mutationFn({ hand, port, tab }: ListeningPort & { tab: Window | null }) {
      try {
        if (!tab) throw new Error('The browser has blocked the new tab. Allow pop-ups for the console.');
        tab.opener = null;
        const path = `/v1/sessions/${sessionId}/preview_links`;
        tab.location.replace((await api.post<PreviewLink>(path, { body: { hand, port } })).url);
      } catch (error) {
        tab?.close();
        throw error;
      }
    },
  });
  if (ports.length === 0) return null;
  return (
    <>
      <div className="ports">
        {ports.map((each) => (
          <Button
            key={`${each.hand} ${each.port}`}
            icon={ExternalLink}
            disabled={!canChange}
            title={canChange ? undefined : 'This session is read-only for you, so you cannot open a preview'}
            // A browser allows a new tab only during the click, so it is opened before its link is made.
            onClick={({ detail: clicks }) => clicks < 2 && open.mutate({ ...each, tab: window.open() })}
          >
            Open port {each.port}
            {each.hand !== 'main' && ` of ${each.hand}`}
          </Button>
        ))}
      </div>
      <Problem error={open.error} />
    </>
  );
}

function usePorts(sessionId: string): ListeningPort[] {
  const [ports, setPorts] = useState<ListeningPort[]>([]);
  useEffect(() => {
    let socket: WebSocket;
    let retry: number | undefined;
    const watch = (): void => {
      socket = openSocket(`/v1/sessions/${sessionId}/ports/watch`);
      socket.onmessage = ({ data }) => setPorts(JSON.parse(data).data);
      socket.onclose = () => {
        setPorts([]);
        retry = window.setTimeout(watch, RECONNECT_MS);
      };
    };
    watch();
    return () => {
      clearTimeout(retry);
      socket.onclose = null;
      socket.close();
    };
  }, [sessionId]);
  return ports;
}
