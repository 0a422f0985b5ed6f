import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { type ReactNode, useCallback, useState } from 'react';
import type { CallEvent, LoggedEvent } from '../../src/session/events.js';
import { api } from '../api/client.js';
import { readLog } from '../api/log.js';
import { Button } from '../ui/button.js';
import { Form, textOf } from '../ui/form.js';
import { Problem } from '../ui/states.js';
import { Input, nameOf } from './call.js';
import { entriesOf, isCallEntry } from './entries.js';
import { useThreadNames } from './thread-names.js';

const TYPES = ['agent.tool_use', 'agent.mcp_tool_use', 'agent.custom_tool_use', 'user.tool_confirmation'];

/** The calls of any thread that wait for a person. Those that wait for a worker are left to it. */
export function Answers({ sessionId, awaited }: { sessionId: string; awaited: string[] }): ReactNode {
  const { data = [], error } = useQuery({
    queryKey: ['awaited', sessionId, awaited],
    queryFn: async () => entriesOf(await backTo(sessionId, awaited)).filter(isCallEntry),
    placeholderData: keepPreviousData,
  });
  const names = useThreadNames();
  return (
    <>
      <Problem error={error} />
      {data
        .filter(({ event }) => awaited.includes(event.id))
        .map(({ event, confirmation }) => {
          const asks = event.evaluated_permission === 'ask' && !confirmation;
          const Card = asks ? Approval : event.type === 'agent.custom_tool_use' && Answer;
          const asker = names.size > 1 ? names.get(event.thread_id) : undefined;
          return Card && <Card key={event.id} sessionId={sessionId} call={event} asker={asker} />;
        })}
    </>
  );
}

/** The log's calls and confirmations, from the earliest of these on. */
async function backTo(sessionId: string, ids: string[]): Promise<LoggedEvent[]> {
  const found: LoggedEvent[] = [];
  while (!ids.every((id) => found.some((event) => event.id === id))) {
    const to = found.at(-1)?.position;
    const { data, next_page } = await readLog(sessionId, { to, order: 'desc', limit: 20, types: TYPES });
    found.push(...data);
    if (next_page === null) break;
  }
  return found.reverse();
}

interface CardProps {
  sessionId: string;
  call: CallEvent;
  /** The name of its thread, if the session has several. */
  asker: string | undefined;
}

function Approval({ sessionId, call, asker }: CardProps): ReactNode {
  const send = (form: FormData): Promise<unknown> => {
    const about = { type: 'user.tool_confirmation', tool_use_id: call.id } as const;
    const denial = { ...about, result: 'deny', deny_message: textOf(form, 'reason') || null } as const;
    return api.beta.sessions.events.send(sessionId, {
      events: [form.has('allow') ? { ...about, result: 'allow' } : denial],
    });
  };
  // Enter in the field presses the first button, which must therefore be the one that denies.
  return (
    <fieldset
      className="card asking"
      aria-label={`Approval of ${nameOf(call)}${asker ? ` for ${asker}` : ''}`}
    >
      <Form onSubmit={send}>
        <h2>
          {asker && `${asker}: `}
          Allow <code>{nameOf(call)}</code> to run?
        </h2>
        <Asked call={call} />
        <div className="row">
          <input
            name="reason"
            aria-label="Reason to deny"
            placeholder="Reason, if you deny"
            autoComplete="off"
          />
          <Button type="submit" kind="danger">
            Deny
          </Button>
          <Button type="submit" kind="primary" name="allow">
            Approve
          </Button>
        </div>
      </Form>
    </fieldset>
  );
}

function Answer({ sessionId, call, asker }: CardProps): ReactNode {
  const send = (form: FormData): Promise<unknown> => {
    const content = [{ type: 'text' as const, text: textOf(form, 'result') }];
    const result = { custom_tool_use_id: call.id, content, is_error: form.has('failed') };
    return api.beta.sessions.events.send(sessionId, {
      events: [{ type: 'user.custom_tool_result', ...result }],
    });
  };
  return (
    <fieldset className="card asking" aria-label={`Answer to ${call.name}${asker ? ` for ${asker}` : ''}`}>
      <Form onSubmit={send}>
        <h2>
          {asker && `${asker}: `}
          <code>{call.name}</code> needs a result
        </h2>
        <Asked call={call} />
        <div className="row">
          <textarea name="result" aria-label="Result" placeholder="Result" rows={1} required />
          <label className="check">
            <input type="checkbox" name="failed" /> It failed
          </label>
          <Button type="submit" kind="primary">
            Send result
          </Button>
        </div>
      </Form>
    </fieldset>
  );
}

/** A long call scrolls, so that the buttons stay in view. A phone draws no scroll bar, so words say that there is more. */
function Asked({ call }: { call: CallEvent }): ReactNode {
  const [isCut, setCut] = useState(false);
  const watch = useCallback((box: HTMLElement | null) => {
    if (!box) return undefined;
    const observer = new ResizeObserver(() => setCut(box.scrollHeight > box.clientHeight));
    observer.observe(box);
    return () => observer.disconnect();
  }, []);
  return (
    <>
      <div ref={watch} className="asked stack" tabIndex={isCut ? 0 : undefined}>
        <Input call={call} />
      </div>
      {isCut && <small className="muted">Only part of this call is in view. Scroll to read it all.</small>}
    </>
  );
}
