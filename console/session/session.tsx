import { Post } from '../resources/actions.js';
import { AlsoForAdmins, OnlyFor, PrivateBadge, WhyReadOnly } from '../resources/privacy.js';
import './session.css';
import { useParams, useSearch } from '@tanstack/react-router';
import { ArrowUpToLine, Square, WifiOff } from 'lucide-react';
import { type ReactNode, use, useCallback, useState } from 'react';
import type { LoggedEvent } from '../../src/session/events.js';
import { Locked, useAccess } from '../api/queries.js';
import { Changes } from '../changes/changes.js';
import { costOf, Status, waitOf } from '../sessions/status.js';
import { TerminalTab } from '../terminal/terminal-tab.js';
import { Timeline } from '../timeline/timeline.js';
import { IconButton } from '../ui/button.js';
import { useKeys } from '../ui/keys.js';
import { Badge } from '../ui/labels.js';
import { Heading } from '../ui/page.js';
import { Loaded, Loading, Obstacle } from '../ui/states.js';
import { Tabs } from '../ui/tabs.js';
import { RunView } from '../workflows/run-view.js';
import { Runs } from '../workflows/runs.js';
import { useAddress } from './address.js';
import { AgentLink } from './agent-link.js';
import { Answers } from './answers.js';
import { AtLimit, RaiseBudget } from './budget.js';
import { Composer, Queued } from './composer.js';
import { Details } from './details.js';
import { Find } from './find.js';
import { type Live, useLiveLog } from './live-log.js';
import { Ports } from './ports.js';
import { Preparing } from './preparing.js';
import { type SessionSearch, TABS } from './search.js';
import { Selected } from './selected.js';
import { type Standing, useStanding, useThreads } from './standing.js';
import { NamedThreads, type ShownThread } from './thread-names.js';
import { ThreadColumns } from './threads.js';
import { type Jump, Transcript } from './transcript.js';

const ROUTE = '/shell/sessions/$id';

export function SessionPage(): ReactNode {
  const { id } = useParams({ from: ROUTE });
  return <Opening key={id} id={id} />;
}

function Opening({ id }: { id: string }): ReactNode {
  const live = useLiveLog(id);
  return (
    <Loaded query={useStanding(id, live?.length)}>
      {(session) => (live ? <WithThreads session={session} live={live} /> : <Loading />)}
    </Loaded>
  );
}

interface SessionProps {
  session: Standing;
  live: Live;
}

/** The threads are read once the log is followed, so that no change to them is missed. */
function WithThreads({ session, live }: SessionProps): ReactNode {
  return (
    <Loaded query={useThreads(session.id, live.threadChanges)}>
      {(threads) => (
        <Runs value={live.runs}>
          <NamedThreads threads={threads}>
            <OnlyFor owner={session.privacy?.owner}>
              <Session session={session} live={live} threads={threads} />
            </OnlyFor>
          </NamedThreads>
        </Runs>
      )}
    </Loaded>
  );
}

function Session({ session, live, threads }: SessionProps & { threads: ShownThread[] }): ReactNode {
  const { id } = session;
  const search: SessionSearch = useSearch({ from: ROUTE });
  const { tab = 'Transcript', event: selected, threads: open = [], from, to } = search;
  const address = useAddress();
  const [jump, setJump] = useState<Jump>({ anchor: selected });
  // The changes are read again once a turn is over, so that they hold still while someone reads them.
  const [restedAt, setRestedAt] = useState(live.length);
  if (session.status === 'idle' && restedAt !== live.length) setRestedAt(live.length);
  const setAnchor = (anchor: number | undefined): void => setJump({ anchor });
  const isInspecting = selected !== undefined;
  const select = useCallback(
    (event: number | undefined) => {
      if (event === undefined) address.close('event', { event });
      else if (isInspecting) address.turn({ event });
      else address.open('event', { event });
    },
    [address, isInspecting],
  );
  const toggleThread = (thread: string): void =>
    open.includes(thread)
      ? address.close(thread, { threads: open.filter((each) => each !== thread) })
      : address.open(thread, { threads: [...open, thread] });
  const toggleRun = (run: string): void =>
    run === search.run ? address.close('run', { run: undefined }) : address.open('run', { run });
  const turnTo = (next: typeof tab): void => {
    if (next !== tab) setAnchor(selected);
    address.show({ tab: next === 'Transcript' ? undefined : next });
  };
  const jumpTo = ({ position, thread_id }: LoggedEvent): void => {
    setAnchor(position);
    const found = { tab: undefined, event: position, threads: [...new Set([...open, thread_id])] };
    if (isInspecting) address.show(found);
    else address.open('event', found);
  };
  useKeys((key) => {
    if (key === 't') turnTo(tab === 'Timeline' ? 'Transcript' : 'Timeline');
    return key === 't';
  });

  return (
    <div className="session">
      <div>
        <div className="top">
          <Summary session={session} isCutOff={live.isCutOff} />
          <Preparing hands={session.diagnosis.preparing} />
          <div className="toolbar">
            <Tabs label="Views" tabs={TABS} selected={tab} onSelect={turnTo} />
            {session.status !== 'terminated' && <Ports sessionId={id} />}
            {tab === 'Transcript' && (
              <IconButton icon={ArrowUpToLine} label="Go to the start" onClick={() => setAnchor(0)} />
            )}
            <Find sessionId={id} onFound={jumpTo} />
          </div>
        </div>
        {tab === 'Transcript' ? (
          <ThreadColumns
            threads={threads}
            open={open}
            onToggle={toggleThread}
            openRun={search.run}
            onToggleRun={toggleRun}
            showRun={(run) => (
              <RunView
                sessionId={id}
                length={live.length}
                run={run}
                openThreads={open}
                onToggleThread={toggleThread}
              />
            )}
          >
            {(thread, name) => (
              <Transcript
                sessionId={id}
                threadId={thread.id}
                name={name}
                live={live}
                jump={jump}
                selected={selected}
                onSelect={select}
                onJump={setAnchor}
              />
            )}
          </ThreadColumns>
        ) : (
          <div className="view" hidden={tab === 'Terminal'}>
            {tab === 'Details' && <Details session={session} />}
            {tab === 'Timeline' && (
              <Timeline sessionId={id} length={live.length} selected={selected} onSelect={select} />
            )}
            {tab === 'Changes' && (
              <Changes
                sessionId={id}
                span={{ from, to }}
                selected={selected}
                revision={restedAt}
                onSpan={address.show}
              />
            )}
          </div>
        )}
        <TerminalTab
          sessionId={id}
          isArchived={session.status === 'terminated'}
          isShown={tab === 'Terminal'}
        />
        <Dock session={session} live={live} onSent={() => setAnchor(undefined)} />
      </div>
      {selected !== undefined && (
        <Selected sessionId={id} position={selected} length={live.length} onSelect={select} />
      )}
    </div>
  );
}

/** A run is in no list of sessions, and neither is the session that a saved case keeps. */
function backOf({ trial_of }: Standing): { to: string; name: string } {
  if (!trial_of) return { to: '/sessions', name: 'Sessions' };
  return trial_of.startsWith('evcase_')
    ? { to: '/evals', name: 'Evals' }
    : { to: `/evals/${trial_of}`, name: 'Eval' };
}

function Summary({ session, isCutOff }: { session: Standing; isCutOff: boolean }): ReactNode {
  const { agent, diagnosis } = session;
  const facts = [agent.model.id, costOf(session), waitOf(diagnosis)].filter(Boolean);
  return (
    <Heading
      title={session.title || 'Untitled session'}
      back={backOf(session)}
      badges={
        <span className="row" role="status">
          <Status session={session} />
          <PrivateBadge owner={session.privacy?.owner} />
          {isCutOff && (
            <Badge tone="warn">
              <WifiOff /> Reconnecting
            </Badge>
          )}
        </span>
      }
      description={
        <>
          <AgentLink session={session}>{agent.name}</AgentLink> · {facts.join(' · ')}
        </>
      }
    />
  );
}

function ReadOnlyDock({ session, isBusy }: { session: Standing; isBusy: boolean }): ReactNode {
  const body = { events: [{ type: 'user.interrupt' }] };
  return (
    <div className="dock">
      <div className="stack">
        <WhyReadOnly privacy={session.privacy} noun="session" />
        <AlsoForAdmins>
          {isBusy && (
            <Post label="Interrupt" icon={Square} path={`/v1/sessions/${session.id}/events`} body={body} />
          )}
        </AlsoForAdmins>
      </div>
    </div>
  );
}

/** Where a person has their say. */
function Dock({ session, live, onSent }: { session: Standing; live: Live; onSent(): void }): ReactNode {
  const { id, status, diagnosis } = session;
  const { canChange } = useAccess();
  const isLocked = use(Locked);
  if (status === 'terminated') return null;
  const isBusy = status !== 'idle' || diagnosis.awaited_event_ids.length > 0;
  if (isLocked) return <ReadOnlyDock session={session} isBusy={isBusy} />;
  if (!canChange) return null;
  const isAtBudget = diagnosis.waiting_on?.reason === 'budget';
  const { spend_limit } = diagnosis;
  const obstacle =
    isAtBudget || spend_limit ? 'budget' : diagnosis.awaited_event_ids.length > 0 ? 'answers' : undefined;
  const taken = live.records.findLast(({ type }) => type === 'user.message')?.id;
  return (
    <div className="dock">
      <div className="stack">
        <Answers sessionId={id} awaited={diagnosis.awaited_event_ids} />
        {isAtBudget && <RaiseBudget session={session} />}
        {spend_limit && <AtLimit limit={spend_limit} />}
        {isBusy && <Queued sessionId={id} taken={taken} />}
      </div>
      <Obstacle value={obstacle}>
        <Composer sessionId={id} isBusy={isBusy} onSent={onSent} />
      </Obstacle>
    </div>
  );
}
