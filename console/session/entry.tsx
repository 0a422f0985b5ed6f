import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { scriptIdAt } from '../../src/session/events.js';
import type { SessionError } from '../../src/wire/events.js';
import { By, Who } from '../audit/authorship.js';
import { Code } from '../ui/code.js';
import { Markdown } from '../ui/markdown.js';
import { Notice } from '../ui/states.js';
import { Connect } from '../vaults/connect.js';
import { RunCard } from '../workflows/run-card.js';
import { Call } from './call.js';
import { Content } from './content.js';
import { type Entry, isCallEntry } from './entries.js';
import { useThreadNames } from './thread-names.js';

const asMarkdown = (text: string): ReactNode => <Markdown text={text} />;

export function asTyped(text: string): ReactNode {
  return text.length > 4000 ? <Code text={text} foldAt={20} /> : <p className="prewrap">{text}</p>;
}

export function Said({ by, children }: { by: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div className="said">
      <strong>{by}</strong>
      {children}
    </div>
  );
}

function Aside({ children }: { children: ReactNode }): ReactNode {
  return <div className="aside">{children}</div>;
}

function ErrorNotice({ message, retry_status, connect }: SessionError): ReactNode {
  const isRetrying = retry_status.type === 'retrying';
  return (
    <Notice tone={isRetrying ? 'warn' : 'bad'}>
      {message}
      {isRetrying && !connect && ' (trying again)'}
      {connect && (
        <div>
          <Connect label="Connect" {...connect} />
        </div>
      )}
    </Notice>
  );
}

export function EntryBody({ entry, isOpenEnded }: { entry: Entry; isOpenEnded: boolean }): ReactNode {
  const names = useThreadNames();
  const party = (threadId: string, agentName?: string | null): string =>
    agentName ? (names.get(threadId) ?? agentName) : 'the coordinator';
  if (isCallEntry(entry)) return <Call entry={entry} isOpenEnded={isOpenEnded} />;
  const { event } = entry;
  const sender = event.actor ? <Who actor={event.actor} /> : 'User';
  switch (event.type) {
    case 'agent.message':
      return <Content blocks={event.content} show={asMarkdown} />;
    case 'agent.thinking':
      return asMarkdown(event.note ?? '');
    case 'user.message':
    case 'system.message':
      return (
        <Said
          by={
            event.type === 'user.message' ? (
              sender
            ) : (
              <>
                System
                <By actor={event.actor} />
              </>
            )
          }
        >
          <Content blocks={event.content} show={asTyped} />
        </Said>
      );
    case 'agent.thread_message_received':
      return (
        <Said by={`From ${party(event.from_session_thread_id, event.from_agent_name)}`}>
          <Content blocks={event.content} show={asMarkdown} />
        </Said>
      );
    case 'agent.thread_message_sent':
      return (
        <Said by={`To ${party(event.to_session_thread_id, event.to_agent_name)}`}>
          <Content blocks={event.content} show={asMarkdown} />
        </Said>
      );
    case 'user.define_outcome':
      return (
        <Said
          by={
            <>
              Outcome to reach
              {event.actor && (
                <>
                  , set
                  <By actor={event.actor} />
                </>
              )}
            </>
          }
        >
          {asTyped(event.description)}
          {event.rubric.type === 'text' && <Code text={event.rubric.content} foldAt={4} />}
        </Said>
      );
    case 'span.outcome_evaluation_end':
      return <Said by={`Grader: ${event.result.replaceAll('_', ' ')}`}>{asMarkdown(event.explanation)}</Said>;
    case 'script.started':
      return (
        <Said by={`Started ${scriptIdAt(event.position)}`}>
          <Code text={event.source} language="javascript" foldAt={12} />
        </Said>
      );
    case 'script.ended':
      return (
        <Said by={`${event.script} ${event.is_error ? 'failed' : 'finished'}`}>
          <Content blocks={event.content} show={(text) => <Code text={text} foldAt={8} />} />
        </Said>
      );
    case 'workflow_run.created':
      return <RunCard id={event.workflow_run_id} name={event.name} />;
    case 'workflow_run.error':
      return <Notice tone="bad">{event.error.message}</Notice>;
    case 'session.error':
      return <ErrorNotice {...event.error} />;
    case 'session.thread_status_idle':
      return <Aside>Stopped: {event.stop_reason.type.replaceAll('_', ' ')}</Aside>;
    case 'context.compacted':
      return <Aside>From here, the model sees a summary of earlier turns</Aside>;
    case 'session.forked':
      return (
        <Aside>
          <Link to="/sessions/$id" params={{ id: event.session_id }}>
            Forked from another session
          </Link>
        </Aside>
      );
    case 'user.interrupt':
      return (
        <Aside>
          <span>
            Interrupted
            <By actor={event.actor} />
          </span>
        </Aside>
      );
    case 'session.archived':
      return <Aside>Archived</Aside>;
    default:
      return null;
  }
}
