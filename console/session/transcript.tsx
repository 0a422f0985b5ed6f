import './transcript.css';
import { useVirtualizer } from '@tanstack/react-virtual';
import { ArrowDownToLine, LoaderCircle, MessageSquare, PanelRightOpen } from 'lucide-react';
import {
  type KeyboardEvent,
  memo,
  type ReactNode,
  useCallback,
  useDeferredValue,
  useEffect,
  useLayoutEffect,
  useRef,
  useState,
} from 'react';
import { Button, IconButton } from '../ui/button.js';
import { Markdown } from '../ui/markdown.js';
import { Empty, Loaded, Problem } from '../ui/states.js';
import { type Entry, holds } from './entries.js';
import { EntryBody } from './entry.js';
import type { Live } from './live-log.js';
import { type ThreadWindow, useThreadWindow } from './thread-window.js';

/** How many entries from an edge of what is loaded the next page is asked for. */
const MARGIN = 40;
/** Within so many pixels of the end, a transcript stays at it. */
const NEAR_END = 60;

/** Each is gone to once, even if the one before it had the same anchor. */
export interface Jump {
  /** The position to go to, if not the end. */
  anchor: number | undefined;
}

interface TranscriptProps {
  sessionId: string;
  threadId: string;
  name: string;
  live: Live;
  jump: Jump;
  selected: number | undefined;
  onSelect(position: number): void;
  onJump(anchor: number | undefined): void;
}

/** One thread. Only the entries in view are on the page, so its length does not matter. */
export function Transcript(props: TranscriptProps): ReactNode {
  const { sessionId, threadId, live, jump } = props;
  const loaded = useThreadWindow(sessionId, threadId, live, jump.anchor);
  return (
    <Loaded query={loaded}>
      {(entries) =>
        entries.length === 0 && !loaded.earlier && !loaded.later ? (
          <div className="blank">
            <Empty icon={MessageSquare} title="Nothing has been said yet" />
          </div>
        ) : (
          <Scroller key={jump.anchor} {...props} {...loaded} entries={entries} />
        )
      }
    </Loaded>
  );
}

function Scroller(props: TranscriptProps & ThreadWindow & { entries: Entry[] }): ReactNode {
  const { entries, earlier, later, error, jump, selected, onSelect, onJump } = props;
  const preview = later ? undefined : props.live.previews[props.threadId];
  const count = entries.length + (preview === undefined ? 0 : 1);
  const scroller = useRef<HTMLElement>(null);
  // It lags by a render, since the last page is not news to follow: whoever waited for it reads on from where they are.
  const isFollowing = useDeferredValue(!later);
  const list = useVirtualizer({
    count,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((index: number) => entries[index]?.event.id ?? 'preview', [entries]),
    estimateSize: () => 90,
    overscan: 4,
    paddingStart: 12,
    paddingEnd: 12,
    anchorTo: 'end',
    followOnAppend: isFollowing,
    scrollEndThreshold: NEAR_END,
    useFlushSync: false,
  });

  const [finished, setFinished] = useState<Jump>();
  const isJumping = finished !== jump;
  // A jump takes some frames, so it aims again if earlier entries arrive meanwhile and change the index of its target.
  const target = isJumping ? indexAt(entries, jump) : undefined;
  useLayoutEffect(() => {
    if (target === undefined) return;
    let isSuperseded = false;
    const onSettled = (): void => {
      if (!isSuperseded) setFinished(jump);
    };
    if (target < 0) list.scrollToEnd({ onSettled });
    else list.scrollToIndex(target, { align: 'start', onSettled });
    return () => {
      isSuperseded = true;
    };
  }, [list, jump, target]);

  // A question or a long draft takes room from below, which must not cover the end.
  useEffect(() => {
    const box = scroller.current;
    if (!box) return;
    let height = box.clientHeight;
    const observer = new ResizeObserver(() => {
      if (box.clientHeight < height && box.scrollHeight - box.scrollTop - height <= NEAR_END)
        list.scrollToEnd();
      height = box.clientHeight;
    });
    observer.observe(box);
    return () => observer.disconnect();
  }, [list]);

  const toLatest = (): void => (later ? onJump(undefined) : list.scrollToEnd());
  // The browser would go only to an edge of what has been loaded and measured.
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === 'End') toLatest();
    else if (event.key === 'Home') onJump(0);
    else return;
    event.preventDefault();
  };

  const items = list.getVirtualItems();
  useEffect(() => {
    if (isJumping || (error && !list.isScrolling)) return;
    if ((list.range?.startIndex ?? 0) < MARGIN) earlier?.();
    if ((list.range?.endIndex ?? 0) > count - MARGIN) later?.();
  });

  return (
    <div className="transcript">
      <Problem error={error} />
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, by keyboard too */}
      <section ref={scroller} aria-label={`Transcript of ${props.name}`} tabIndex={0} onKeyDown={onKeyDown}>
        <div style={{ height: list.getTotalSize() }}>
          {items.map(({ key, index, start }) => {
            const entry = entries[index];
            return (
              <div
                key={key}
                ref={list.measureElement}
                data-index={index}
                style={{ translate: `0 ${start}px` }}
              >
                {entry ? (
                  <Row
                    {...entry}
                    isOpenEnded={!later}
                    isSelected={holds(entry, selected)}
                    onSelect={onSelect}
                  />
                ) : (
                  <Preview text={preview} />
                )}
              </div>
            );
          })}
        </div>
      </section>
      {(later || !list.isAtEnd(400)) && (
        <Button icon={ArrowDownToLine} onClick={toLatest}>
          Latest
        </Button>
      )}
    </div>
  );
}

/** Gives -1 for the end. */
function indexAt(entries: Entry[], { anchor = Number.POSITIVE_INFINITY }: Jump): number {
  return entries.findIndex((entry) => holds(entry, anchor) || entry.event.position >= anchor);
}

type RowProps = Entry & { isOpenEnded: boolean; isSelected: boolean; onSelect(position: number): void };

const Row = memo(function Row({ isOpenEnded, isSelected, onSelect, ...entry }: RowProps): ReactNode {
  const { position, processed_at } = entry.event;
  return (
    <article className="entry" aria-current={isSelected}>
      <div className="stack">
        <EntryBody entry={entry} isOpenEnded={isOpenEnded} />
      </div>
      <IconButton
        icon={PanelRightOpen}
        label={`Inspect event ${position}, ${new Date(processed_at).toLocaleString()}`}
        onClick={() => onSelect(position)}
      />
    </article>
  );
});

function Preview({ text }: { text: string | undefined }): ReactNode {
  return (
    <article className="entry" aria-busy>
      {text ? (
        <Markdown text={text} />
      ) : (
        <p className="row muted">
          <LoaderCircle className="spin" /> Thinking
        </p>
      )}
    </article>
  );
}
