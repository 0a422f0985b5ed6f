import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { ChevronLeft, ChevronRight, MessageSquareDashed } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { EventRequest, RequestSpan, SentRequest } from '../../src/wire/inspection.js';
import { api } from '../api/client.js';
import { describeTokens, requestTokens } from '../tokens.js';
import { Button, CopyButton, IconButton } from '../ui/button.js';
import { Code, Json } from '../ui/code.js';
import { Badge } from '../ui/labels.js';
import { Facts } from '../ui/page.js';
import { Empty, Loaded, Notice } from '../ui/states.js';
import { Fold, Some } from './fold.js';
import { CacheMark, Message } from './message.js';

const STATUSES = {
  answered: <Badge tone="good">Answered</Badge>,
  failed: <Badge tone="bad">Failed</Badge>,
  unanswered: <Badge tone="warn">No answer</Badge>,
};

const FOLLOW_MS = 500;

interface RequestProps {
  events: string;
  eventId: string;
  /** That of the log. */
  length: number;
}

/** What the model was sent. From there, one can step through the thread's other requests. */
export function Request({ events, eventId, length }: RequestProps): ReactNode {
  const [shownId, show] = useState(eventId);
  const query = useQuery({
    queryKey: ['request', events, shownId],
    queryFn: async ({ signal }) => ({
      ...(await api.get<EventRequest>(`${events}/${shownId}/request`, { signal })),
      readAt: length,
    }),
    refetchInterval: ({ state: { data } }) =>
      data !== undefined && data.readAt < length && isAwaited(data) && FOLLOW_MS,
    placeholderData: keepPreviousData,
    // It may be many megabytes.
    gcTime: 10_000,
    structuralSharing: false,
    refetchOnWindowFocus: false,
  });
  const step = (id: string | null) => ({ disabled: id === null, onClick: () => show(id ?? shownId) });

  return (
    <Loaded query={query}>
      {({ span, request, unavailable, previous_id, next_id }) =>
        span ? (
          <>
            <div className="bar">
              <span className="muted">
                {shownId === eventId ? relationOf(span) : `Sent at event ${span.position.toLocaleString()}`}
              </span>
              <IconButton icon={ChevronLeft} label="Previous request" {...step(previous_id)} />
              <IconButton icon={ChevronRight} label="Next request" {...step(next_id)} />
              {request && (
                <CopyButton label="Copy the request as JSON" text={() => JSON.stringify(request, null, 2)} />
              )}
            </div>
            <Facts facts={{ Model: request?.model, Status: STATUSES[span.status], Tokens: tokensOf(span) }} />
            {span.is_aside && request && (
              <p className="muted">
                The harness asked this beside the conversation, as it does for a summary.
              </p>
            )}
            {unavailable && <Notice>{unavailable.message}</Notice>}
            {request && <Parts key={span.id} request={request} />}
          </>
        ) : (
          <Empty
            icon={MessageSquareDashed}
            title="No request yet"
            action={next_id && <Button {...step(next_id)}>Show the first one</Button>}
          >
            {unavailable?.message}
          </Empty>
        )
      }
    </Loaded>
  );
}

/** Whether the thread's first request, or the answer to its latest, may yet come. */
function isAwaited({ span, next_id }: EventRequest): boolean {
  return next_id === null && (!span || span.status === 'unanswered');
}

function relationOf({ produced_event, position }: RequestSpan): string {
  return produced_event
    ? 'The request behind this event'
    : `The latest request, sent at event ${position.toLocaleString()}`;
}

function tokensOf({ usage }: RequestSpan): string | null {
  return usage && describeTokens(requestTokens(usage));
}

function Parts({ request: { system, tools, messages } }: { request: SentRequest }): ReactNode {
  return (
    <>
      {system.length > 0 && (
        <Group title="System prompt">
          {system.map(({ text, cache_control }, index) => (
            <Fold
              key={index}
              summary={
                <>
                  <span className="truncate">{text.slice(0, 200)}</span>
                  <CacheMark mark={cache_control} />
                </>
              }
            >
              {() => <Code text={text} foldAt={60} />}
            </Fold>
          ))}
        </Group>
      )}
      {tools.length > 0 && (
        <Group title="Tools" size={tools.length}>
          <Fold
            summary={
              <code className="truncate">
                {tools
                  .slice(0, 20)
                  .map(({ name }) => name)
                  .join(', ')}
              </code>
            }
          >
            {() => (
              <div className="leaves">
                <Some items={tools}>{(tool, index) => <Tool key={index} tool={tool} />}</Some>
              </div>
            )}
          </Fold>
        </Group>
      )}
      {messages && (
        <Group title="Messages" size={messages.length}>
          <Some items={messages} fromEnd>
            {(message, index) => (
              <Message
                key={index}
                message={message}
                number={index + 1}
                isLast={index === messages.length - 1}
              />
            )}
          </Some>
        </Group>
      )}
    </>
  );
}

function Group({ title, size, children }: { title: string; size?: number; children: ReactNode }): ReactNode {
  return (
    <div className="part">
      <h3>
        {title} <span className="muted">{size?.toLocaleString()}</span>
      </h3>
      <div className="leaves">{children}</div>
    </div>
  );
}

function Tool({ tool }: { tool: SentRequest['tools'][number] }): ReactNode {
  const summary = (
    <>
      <code className="truncate">{tool.name}</code>
      <CacheMark mark={tool.cache_control} />
    </>
  );
  return (
    <Fold summary={summary}>
      {() => (
        <>
          {tool.description && <Code text={tool.description} foldAt={20} />}
          <Json value={tool.input_schema} foldAt={40} />
        </>
      )}
    </Fold>
  );
}
