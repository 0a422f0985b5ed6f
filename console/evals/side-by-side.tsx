import '../session/transcript.css';
import { useInfiniteQuery, useQuery } from '@tanstack/react-query';
import { type ReactNode, useEffect, useMemo, useState } from 'react';
import type { EvalRun } from '../../src/wire/evals.js';
import { readLog } from '../api/log.js';
import { LIVE_MS } from '../resources/kinds.js';
import { type Entry, entriesOf, SHOWN_TYPES } from '../session/entries.js';
import { EntryBody } from '../session/entry.js';
import { Button } from '../ui/button.js';
import { Section } from '../ui/page.js';
import { Failure, Loaded, Loading } from '../ui/states.js';
import { commonLength, isUnsettled } from './parting.js';
import { hasEnded } from './runs.js';

const PAGE = 100;
const TYPES = SHOWN_TYPES.filter((type) => type !== 'session.archived');

interface Pair {
  left: EvalRun;
  right: EvalRun;
}

interface Side {
  run: EvalRun;
  entries: Entry[] | undefined;
  error: unknown;
  retry(): unknown;
  /** Set if there is more. */
  readOn?(): void;
}

/** The runs of a case go on from the same past, if it has one. So that past is never read. */
async function endOfPast({ session_id }: EvalRun): Promise<number> {
  const {
    data: [fork],
  } = await readLog(session_id ?? '', { types: ['session.forked'], order: 'desc', limit: 1 });
  return fork ? fork.position + 1 : 0;
}

function useSide(run: EvalRun, start: number): Side {
  const sessionId = run.session_id ?? '';
  const { data, error, refetch, hasNextPage, isFetching, fetchNextPage } = useInfiniteQuery({
    queryKey: ['run log', sessionId, start, hasEnded(run)],
    initialPageParam: start,
    queryFn: ({ pageParam }) => readLog(sessionId, { from: pageParam, limit: PAGE, types: TYPES }),
    getNextPageParam: ({ data: records, next_page }) =>
      next_page ? (records.at(-1)?.position ?? 0) + 1 : undefined,
    refetchInterval: !hasEnded(run) && LIVE_MS,
  });
  const entries = useMemo(() => {
    const records = data?.pages.flatMap((page) => page.data);
    return records && entriesOf(records.filter(({ thread_id }) => thread_id === records[0]?.thread_id));
  }, [data]);
  return {
    run,
    entries,
    error,
    retry: refetch,
    readOn: hasNextPage ? () => void (isFetching || fetchNextPage()) : undefined,
  };
}

function Entries({ entries }: { entries: Entry[] }): ReactNode {
  return entries.map((entry) => (
    <article key={entry.event.id} className="entry">
      <div className="stack">
        <EntryBody entry={entry} isOpenEnded={false} />
      </div>
    </article>
  ));
}

function Parted({ left, right, start }: Pair & { start: number }): ReactNode {
  const sides = [useSide(left, start), useSide(right, start)] as const;
  const [isUnfolded, setUnfolded] = useState(false);
  const [{ entries: first }, { entries: second }] = sides;
  const common = useMemo(() => commonLength(first ?? [], second ?? []), [first, second]);
  const failed = sides.find(({ error }) => error);
  const behind = sides.filter(({ entries = [], readOn }) => readOn && isUnsettled(entries, common));
  useEffect(() => {
    if (!failed) for (const side of behind) side.readOn?.();
  });
  if (failed) return <Failure error={failed.error} retry={failed.retry} />;
  if (!first || !second || behind.length > 0) return <Loading />;
  return (
    <>
      {start > 0 && (
        <p className="muted">
          Both go on from the same earlier session. Open either run's session to read that part.
        </p>
      )}
      {common > 0 && (
        <details className="card" onToggle={({ currentTarget }) => setUnfolded(currentTarget.open)}>
          <summary>
            {common === 1 ? 'The first entry is' : `The first ${common} entries are`} the same in both
          </summary>
          {isUnfolded && <Entries entries={first.slice(0, common)} />}
        </details>
      )}
      <div className="sides">
        {sides.map(({ run, entries = [], readOn }, index) => (
          <Section key={index} title={`${run.variant}, attempt ${run.attempt}`}>
            <div>
              <Entries entries={entries.slice(common)} />
              {entries.length === common && <p className="muted">It has nothing further.</p>}
            </div>
            {readOn && (
              <Button kind="quiet" onClick={readOn}>
                Show more
              </Button>
            )}
          </Section>
        ))}
      </div>
    </>
  );
}

/** Two runs' transcripts, which are read only as far as the page on which they part. */
export function SideBySide(pair: Pair): ReactNode {
  const query = useQuery({
    queryKey: ['end of past', pair.left.session_id],
    queryFn: () => endOfPast(pair.left),
  });
  return <Loaded query={query}>{(start) => <Parted {...pair} start={start} />}</Loaded>;
}
